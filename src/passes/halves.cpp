#include <algorithm>

#include "ir/flat_map.h"
#include "passes/optimise.h"
#include "passes/rewriter.h"
#include "reference/fold_later.h"

namespace conrod::passes {
namespace {

/// The last digits of such a result depend on the order of its sums in any case.
bool combines_halves(const Node& node) {
  return node.op.is<op::MatMul, op::CodedMatMul, op::Conv, op::ConvTranspose, op::Attention,
                    op::Pool, op::Reduce, op::Softmax, op::Norm>() &&
         is_half(node.types[0].dtype);
}

/// Whether an input that was not rounded changes its result by no more than that rounding would.
bool takes_unrounded(const Node& node) {
  const auto* map = node.op.as<op::Map>();
  if (map == nullptr) return node.op.is_view() || node.op.is<op::Concat, op::Pad, op::Gather>();
  if (map->fn == Fn::Cast) return map->to == DType::Float32;
  constexpr std::array kJumps = {Fn::Bitcast, Fn::Sign, Fn::Floor, Fn::Ceil,
                                 Fn::Round,   Fn::Mod,  Fn::Rem};
  return is_half(node.types[0].dtype) && std::ranges::count(kJumps, map->fn) == 0;
}

void widen_nodes(ir::Graph& graph) {
  ir::Builder b(graph, reference::fold_later);
  ir::ValueMap<Value> unrounded;
  const auto was_rounded = [&](Value value) { return unrounded.contains(value); };
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    const bool follows = std::ranges::any_of(node->inputs, was_rounded) && takes_unrounded(*node);
    if (!follows && !combines_halves(*node)) continue;
    b.set_position(node);
    b.set_origins(node->origins);
    Values inputs = node->inputs;
    for (Value& input : inputs) {
      if (!is_half(input.dtype())) continue;
      input = was_rounded(input) ? unrounded.at(input) : b.cast(input, DType::Float32);
    }
    const Value wide = b(node->op, inputs);
    const Value result = b.cast(wide, node->types[0].dtype);
    graph.replace_uses(node->output(), result);
    if (result != wide) unrounded[result] = wide;
  }
}

}  // namespace

void widen_halves(ir::Graph& graph) {
  if (ir::any_node(graph, &combines_halves) == nullptr) return;
  change_subgraphs(graph, &widen_halves);
  widen_nodes(graph);
  reference::fold_waiting(graph);
}

}  // namespace conrod::passes
