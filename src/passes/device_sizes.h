#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace conrod::passes {

/// Spares the host its wait for `counts`, and for the sizes that follow from them, where no output
/// has such a size. Each becomes a scalar on the device, and the work is done at its largest size.
/// True if anything changed.
bool keep_sizes_on_device(ir::Graph& graph, const ir::Symbols& counts,
                          FunctionRef<bool(const ir::Node&)> runs);

}  // namespace conrod::passes
