#pragma once

#include "lower/analysis.h"
#include "tools/rewrite/rewritten.h"

namespace conrod::tools::rewrite {

/// Puts its branch in the place of each If that the shapes decide, and changes nothing else. Other
/// runtimes infer shapes in both branches, and refuse a model if the idle one does not fit them.
/// `analysis` is that of the result's model.
void inline_decided_branches(Rewritten& result, const lower::Analysis& analysis);

}  // namespace conrod::tools::rewrite
