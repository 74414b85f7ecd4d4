#include "passes/blends.h"

#include <algorithm>

#include "passes/match.h"

namespace conrod::passes {
namespace {

/// A Blend that is not built yet.
struct Resampling {
  int axis;
  Values inputs;
};

bool gathers_floats(const Node& node) {
  return node.op.is<op::Gather>() && node.types[0].dtype == DType::Float32 &&
         node.inputs[1].rank() == 1 && node.inputs[1].dtype() == DType::Int64;
}

/// For a Blend, or a Gather times weights that vary only along its axis, which nothing else reads.
std::optional<Resampling> resampling_of(Rewriter& b, Value value) {
  if (b.only_user(value) == nullptr) return std::nullopt;
  if (const auto* blend = value.from<op::Blend>()) return {{blend->axis, value.node->inputs}};
  for (int side = 0; side < 2 && is_map(value, Fn::Mul); ++side) {
    const Value picked = input_of(value, side);
    const Value weights = input_of(value, 1 - side);
    if (!gathers_floats(*picked.node) || picked.shape() != value.shape()) continue;
    const int axis = picked.from<op::Gather>()->axis;
    const int back = picked.rank() - axis;
    const Dim& count = picked.dim(axis);
    if (b.only_user(picked) != nullptr && weights.rank() >= back && weights.dim(-back) == count &&
        ir::product(weights.shape()) == count && count != 0) {
      return {{axis, {input_of(picked), input_of(picked, 1), weights}}};
    }
  }
  return std::nullopt;
}

Value sum_of_gathers(Rewriter& b, Value value) {
  constexpr size_t kMostInputs = 33;
  if (!is_map(value, Fn::Add) || input_of(value).shape() != input_of(value, 1).shape()) return {};
  auto sum = resampling_of(b, input_of(value));
  const auto more = resampling_of(b, input_of(value, 1));
  if (!sum || !more || sum->axis != more->axis || sum->inputs[0] != more->inputs[0] ||
      sum->inputs.size() + more->inputs.size() > kMostInputs) {
    return {};
  }
  Values& inputs = sum->inputs;
  inputs.insert(inputs.end(), more->inputs.begin() + 1, more->inputs.end());
  for (size_t i = 2; i < inputs.size(); i += 2) inputs[i] = b.reshape(inputs[i], inputs[1].shape());
  return b(op::Blend{sum->axis}, inputs);
}

/// Along the last axis, elements are fetched one at a time, so that should come before growth.
Value last_axis_first(Rewriter& b, Value value) {
  const auto* second = value.from<op::Blend>();
  if (second == nullptr || second->axis != value.rank() - 1) return {};
  const Value between = input_of(value);
  const auto* first = between.from<op::Blend>();
  if (first == nullptr || first->axis == second->axis || b.only_user(between) == nullptr ||
      proves_at_most(between.dim(first->axis), input_of(between).dim(first->axis))) {
    return {};
  }
  Value x = input_of(between);
  for (const Value& step : {value, between}) {
    Values inputs = step.node->inputs;
    inputs[0] = x;
    x = b(step.node->op, inputs);
  }
  return x;
}

}  // namespace

void recognise_blends(ir::Graph& graph, FunctionRef<bool(const Node&)> runs) {
  const auto may_blend = [&](const Node& node) {
    return gathers_floats(node) && runs({op::Blend{}, node.inputs, node.types, node.origins});
  };
  if (std::ranges::any_of(graph.nodes, may_blend) && Rewriter(graph).sweep(&sum_of_gathers))
    Rewriter(graph).sweep(&last_axis_first);
}

}  // namespace conrod::passes
