#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace conrod::passes {

/// Whether `runs` accepts any product of UInt8 by Int8.
bool runs_on_bytes(FunctionRef<bool(const ir::Node&)> runs);

/// Turns each convolution and product of quantised values into one of UInt8 by Int8, if `runs`
/// accepts that. Zero points and scales become Maps after it. True if anything changed.
bool multiply_levels(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs);

}  // namespace conrod::passes
