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
bool waits_within(ir::Value value, int& budget) {
  const ir::Node& node = *value.node;
  const auto follows = [&](ir::Value input) { return waits_within(input, budget); };
  if (--budget < 0) return false;
  return node.op.is<op::Constant>() ||
         (may_wait(node.op, node.types) && std::ranges::all_of(node.inputs, follows));
}

/// Gives the inputs that `node` had.
ir::Values become(ir::Node& node, ir::Op constant) {
  node.op = std::move(constant);
  for (const ir::Value& input : node.inputs) std::erase(input.node->users, &node);
  return std::exchange(node.inputs, {});
}

/// Makes `node` a Constant if `fold` can, and gives the inputs that it so loses.
ir::Values fold_in_place(const ir::Graph& graph, ir::Node& node) {
  if (!may_wait(node.op, node.types) || !std::ranges::all_of(node.inputs, &ir::Value::constant))
    return {};
  ir::Graph aside(&graph);
  ir::Builder builder(aside);
  const std::optional<ir::Values> folded = fold(builder, node.op, node.inputs, node.types);
  if (!folded || folded->front().constant() == nullptr) return {};
  return become(node, folded->front().node->op);
}

ir::Value copy_to(ir::Builder& builder, ir::Value value) {
  ir::Values inputs;
  for (const ir::Value& input : value.node->inputs) inputs.push_back(copy_to(builder, input));
  return builder(value.node->op, inputs);
}

void fold_with_inputs(const ir::Graph& graph, ir::Node& node) {
  for (const ir::Value& input : node.inputs) fold_with_inputs(graph, *input.node);
  if (!node.inputs.empty()) fold_in_place(graph, node);
}

}  // namespace

std::optional<ir::Values> fold_later(ir::Builder& builder, const ir::Op& op,
                                     const ir::Values& inputs, const std::vector<ir::Type>& types) {
  if (std::ranges::all_of(inputs, is_or_waits)) {
    int budget = kMostWaiting - 1;
    const auto follows = [&](ir::Value input) { return waits_within(input, budget); };
    if (may_wait(op, types) && std::ranges::all_of(inputs, follows)) return std::nullopt;
    for (const ir::Value& input : inputs) fold_with_inputs(builder.graph(), *input.node);
  }
  return fold(builder, op, inputs, types);
}

bool is_or_waits(ir::Value value) {
  int budget = kMostWaiting;
  return waits_within(value, budget);
}

void fold_now(const ir::Graph& graph, ir::Value value) {
  if (value && is_or_waits(value)) fold_with_inputs(graph, *value.node);
}

std::optional<Tensor> fold_aside(const ir::Graph& graph, ir::Value value) {
  if (!is_or_waits(value)) return std::nullopt;
  ir::Graph aside(&graph);
  ir::Builder builder(aside, fold);
  const Tensor* folded = copy_to(builder, value).constant();
  return folded != nullptr ? std::optional(*folded) : std::nullopt;
}

void release_if_unused(const ir::Graph& graph, ir::Value value) {
  if (!value.node->users.empty() || graph.is_output(value)) return;
  for (const ir::Value& input : become(*value.node, op::Constant{}))
    release_if_unused(graph, input);
}

void fold_waiting(ir::Graph& graph) {
  graph.remove_dead_nodes();
  bool folded = false;
  for (ir::Node& node : graph.nodes) {
    for (const ir::Value& input : fold_in_place(graph, node)) {
      check_interrupt();
      folded = true;
      release_if_unused(graph, input);
    }
  }
  if (folded) graph.remove_dead_nodes();
}

}  // namespace conrod::reference
