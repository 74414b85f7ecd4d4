// Rules that keep values as bytes between one quantised layer and the next.
#pragma once

#include "passes/match.h"

namespace conrod::passes {

/// Quantises before a maximum pooling rather than after it, if `runs` accepts one of bytes.
/// A NaN then becomes level 0 by itself, where it would have taken its windows there.
Value pool_levels(Rewriter& b, Value value, FunctionRef<bool(const Node&)> runs);

/// Drops a dequantising and a quantising that give each byte back.
Value same_levels(Rewriter& b, Value value);

}  // namespace conrod::passes
