// What lowering finds out about a model, in the model's own names.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"
#include "onnx/model.h"

namespace conrod::lower {

struct Fact {
  /// Null inside a branch or a loop that stays one.
  ir::Value value;
  /// The same for two tensors of one graph, or of a subgraph inlined into it, that are one value.
  std::pair<uintptr_t, int> identity;
  ir::Type type;
  std::optional<Tensor> constant;
  /// The elements of a small integer or Bool tensor, if they follow from sizes or are constant.
  std::optional<ir::Dims> sizes;
  /// The items of a sequence that is made in plain view.
  std::optional<std::vector<Fact>> items;
};

/// One lowering of a graph, or of a function's body.
struct Facts {
  /// Null for a function's body.
  const onnx::Graph* graph = nullptr;
  /// Its nodes became part of the graph around it: a decided branch, a trip of an unrolled loop, or
  /// a function's body.
  bool is_inlined = false;
  /// Its inputs, initializers, captures and the outputs of its nodes. Missing are those of nodes
  /// that are dead, deferred or after a problem, and all of a branch that can only fail.
  std::unordered_map<std::string, Fact> tensors;
  /// For a decided If its one branch, for an unrolled loop each trip, and otherwise each subgraph.
  std::map<const onnx::Node*, std::vector<Facts>> inner;
  /// The nodes that only a run can lower, and those that depend on them.
  std::unordered_set<const onnx::Node*> deferred;
  /// Those among them that are the cause.
  std::unordered_set<const onnx::Node*> postponed;

  /// Null if nothing is known.
  const Fact* find(const std::string& name) const;
  /// Whether `node` is an If that was decided, a loop that was unrolled, or a function's call.
  bool inlines(const onnx::Node& node) const;
};

}  // namespace conrod::lower
