#pragma once

#include "tools/rewrite/edit.h"

namespace conrod::tools::rewrite {

/// Fixes and frees dimensions, mends the sizes that were baked in, and tries the outcome. A named
/// dimension changes in every input that has it.
void change_input_shapes(Rewritten& result, const std::map<std::string, Dimensions>& shapes,
                         const engine::Placement& placement);

}  // namespace conrod::tools::rewrite
