#pragma once

#include "ir/graph.h"

namespace conrod::passes {

/// Where the parts of a concatenation are made by copies of one subgraph, as by a loop over classes
/// that was unrolled, makes them all at once along a new axis.
void batch_repeats(ir::Graph& graph);

}  // namespace conrod::passes
