#include "plan/pins.h"

#include <algorithm>

#include "plan/fuse.h"

namespace conrod::plan {

bool Pins::hold(const ir::Node& node) const {
  return include &&
         std::ranges::any_of(node.origins, [&](const auto& source) { return include(*source); });
}

bool Pins::hold(const Cluster& cluster) const {
  return std::ranges::any_of(cluster.nodes, [&](const ir::Node* node) { return hold(*node); });
}

bool Pins::divert(const Cluster& cluster) const {
  return cluster.is_contraction() && hold(cluster) && wide->runs(*cluster.anchor());
}

}  // namespace conrod::plan
