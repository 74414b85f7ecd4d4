// Deciding which nodes share a kernel.
#pragma once

#include <vector>

#include "plan/partition.h"

namespace conrod::plan {

/// An anchor and the Maps after it, of which only the last one's result is stored. Views,
/// constants and concatenations stand alone.
struct Cluster {
  /// In order, the anchor first if there is one.
  std::vector<ir::Node*> nodes;

  ir::Node& last() const { return *nodes.back(); }
  ir::Node* anchor() const { return nodes.front()->op.is<ir::op::Map>() ? nullptr : nodes.front(); }
  bool is_contraction() const {
    return nodes.front()
        ->op.is<ir::op::Conv, ir::op::ConvTranspose, ir::op::MatMul, ir::op::Attention>();
  }
  /// The values from outside that its Maps read, each once.
  ir::Values loads() const;
};

/// In an order in which they can run.
std::vector<Cluster> fuse(const Part& part);

}  // namespace conrod::plan
