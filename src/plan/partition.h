// Cutting a graph where the host must step in.
#pragma once

#include <vector>

#include "plan/backend.h"

namespace conrod::plan {

/// Nodes that run on the device with no help from the host: all their sizes are known beforehand.
struct Part {
  /// In order. Constants and other sources appear in every part that reads them.
  std::vector<ir::Node*> nodes;
  ir::Values inputs;
  ir::Values outputs;
};

/// Work for the host, and then work for the device. Either may be empty.
struct Phase {
  std::vector<ir::Node*> host;
  Part device;
};

/// The fewest phases that run all of `graph`, its inputs included.
std::vector<Phase> partition(ir::Graph& graph, const Backend& backend);

}  // namespace conrod::plan
