// Keeps the weights of integer layers as bytes, before folding would make Int32 of them all.
#pragma once

#include "ir/graph.h"

namespace conrod::passes {

/// Whether `node` is an Int32 product or convolution of levels, by weights that are widened bytes.
bool widens_weights(const ir::Node& node);

/// Gives each such node Int8 weights where they fit. `multiply_levels` must follow, since no
/// kernel is made for Int32 by Int8.
void keep_byte_weights(ir::Graph& graph);

}  // namespace conrod::passes
