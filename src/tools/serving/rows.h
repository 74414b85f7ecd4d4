// Whether requests may share a run.
#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace conrod::tools {

/// Nothing if it is proved that inputs may be joined along their first axes, and the outputs cut
/// apart along theirs: row i of each output then follows from row i of the inputs alone, whatever
/// i is and however many rows there are. Otherwise, where the proof ends.
std::optional<std::string> batching_obstacle(const ir::Graph& graph);

/// Whether the first axis of `output` has size 1 whenever that of every input has.
bool starts_with_row(const ir::Graph& graph, const ir::Type& output);

}  // namespace conrod::tools
