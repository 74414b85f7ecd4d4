// Rules that keep values as bytes between one quantised layer and the next.
#pragma once

#include "passes/match.h"

namespace conrod::passes {

/// Quantises before a maximum pooling rather than after it, so that bytes are stored and pooled.
Value pool_levels(Rewriter& b, Value value);

/// Drops a dequantising and a quantising that give each byte back.
Value same_levels(Rewriter& b, Value value);

}  // namespace conrod::passes
