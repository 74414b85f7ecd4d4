#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace conrod::passes {

/// Spells each NonZero and Nms that `runs` refuses as work of fixed size, of which the host need
/// only read a count. Gives the symbols of those counts.
ir::Symbols spell_selections(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs);

}  // namespace conrod::passes
