#include "reference/fold_later.h"

#include <algorithm>
#include <utility>

#include "base/report.h"
#include "reference/fold.h"

namespace conrod::reference {
namespace {

namespace op = ir::op;

/// The most nodes, with their constants, that one value waits for. It bounds the recursions here.
constexpr int kMostWaiting = 32;

bool may_wait(const ir::Op& op, const std::vector<ir::Type>& types) {
  // No list of sizes is longer, so a lowering never needs these elements.
  constexpr int64_t kMostEager = 1 << 16;
  return op.is<op::Map, op::Reshape, op::Transpose, op::Slice, op::Concat, op::Pad>() &&
         types[0].is_tensor() && ir::is_static(types[0].shape) &&
         ir::product(types[0].shape).value() > kMostEager;
}

/// Whether `value` is a constant, or follows from some by no more nodes than `budget` has left.
bool is_or_waits(ir::Value value, int& budget) {
  const ir::Node& node = *value.node;
  const auto follows = [&](ir::Value input) { return is_or_waits(input, budget); };
  if (--budget < 0) return false;
  return node.op.is<op::Constant>() ||
         (may_wait(node.op, node.types) && std::ranges::all_of(node.inputs, follows));
}

bool is_or_waits_alone(ir::Value value) {
  int budget = kMostWaiting;
  return is_or_waits(value, budget);
}

/// Makes `node` a Constant if `fold` can, and gives the inputs that it so loses.
ir::Values fold_in_place(const ir::Graph& graph, ir::Node& node) {
  if (!may_wait(node.op, node.types) || !std::ranges::all_of(node.inputs, &ir::Value::constant))
    return {};
  ir::Graph aside(&graph);
  ir::Builder builder(aside);
  const std::optional<ir::Values> folded = fold(builder, node.op, node.inputs, node.types);
  if (!folded || folded->front().constant() == nullptr) return {};
  node.op = folded->front().node->op;
  for (const ir::Value& input : node.inputs) std::erase(input.node->users, &node);
  return std::exchange(node.inputs, {});
}

void fold_with_inputs(const ir::Graph& graph, ir::Node& node) {
  for (const ir::Value& input : node.inputs) fold_with_inputs(graph, *input.node);
  if (!node.inputs.empty()) fold_in_place(graph, node);
}

}  // namespace

std::optional<ir::Values> fold_later(ir::Builder& builder, const ir::Op& op,
                                     const ir::Values& inputs, const std::vector<ir::Type>& types) {
  if (std::ranges::all_of(inputs, is_or_waits_alone)) {
    int budget = kMostWaiting - 1;
    const auto follows = [&](ir::Value input) { return is_or_waits(input, budget); };
    if (may_wait(op, types) && std::ranges::all_of(inputs, follows)) return std::nullopt;
    for (const ir::Value& input : inputs) fold_with_inputs(builder.graph(), *input.node);
  }
  return fold(builder, op, inputs, types);
}

void fold_now(const ir::Graph& graph, ir::Value value) {
  if (value && is_or_waits_alone(value)) fold_with_inputs(graph, *value.node);
}

void fold_waiting(ir::Graph& graph) {
  graph.remove_dead_nodes();
  bool folded = false;
  for (ir::Node& node : graph.nodes) {
    for (const ir::Value& input : fold_in_place(graph, node)) {
      check_interrupt();
      folded = true;
      if (input.node->users.empty() && !graph.is_output(input)) input.node->op = op::Constant{};
    }
  }
  if (folded) graph.remove_dead_nodes();
}

}  // namespace conrod::reference
