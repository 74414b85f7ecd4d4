#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace conrod::passes {

/// Makes a Blend of each weighted sum of Gathers from one tensor, if `runs` accepts that.
void recognise_blends(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs);

}  // namespace conrod::passes
