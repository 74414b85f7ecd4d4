#pragma once

#include "ir/graph.h"

namespace conrod::passes {

/// Where the boxes that a suppression keeps are only ever padded to a fixed number, works on that
/// many throughout, so that no size depends on the data. True if anything changed.
bool fix_padded_sizes(ir::Graph& graph);

}  // namespace conrod::passes
