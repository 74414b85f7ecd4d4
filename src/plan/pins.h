// Nodes that stay in float32 inside a narrower plan.
#pragma once

#include <functional>
#include <memory>

#include "plan/backend.h"

namespace conrod::plan {

struct Cluster;

/// A pinned node reads and stores float32, and so does all that is fused with it.
struct Pins {
  /// Empty if nothing is pinned.
  std::function<bool(const ir::Source&)> include;
  /// The same device in fp32. It is offered the pinned contractions, laid out as it demands them.
  /// Other work computes in float32 on any backend.
  std::shared_ptr<Backend> wide;

  bool hold(const ir::Node& node) const;
  bool hold(const Cluster& cluster) const;
  /// Whether `wide` runs it.
  bool divert(const Cluster& cluster) const;
};

}  // namespace conrod::plan
