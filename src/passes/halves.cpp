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

/// Whether its results are elements of its inputs, so that a comparison could find them there.
bool selects(const Node& node) {
  using enum op::Reduce::Kind;
  if (const auto* map = node.op.as<op::Map>()) {
    constexpr std::array kExact = {Fn::Neg, Fn::Abs, Fn::Min, Fn::Max, Fn::Where};
    return std::ranges::count(kExact, map->fn) > 0;
  }
  if (const auto* pool = node.op.as<op::Pool>()) return pool->kind == op::Pool::Kind::Max;
  if (const auto* reduce = node.op.as<op::Reduce>())
    return reduce->kind == Min || reduce->kind == Max;
  return takes_unrounded(node);
}

/// What the users of a node's result ask of it.
struct Uses {
  /// One could tell that it was not rounded. All then get it rounded, or their results would not
  /// fit together: an element could exceed the largest.
  bool need_rounding = false;
  /// One is a sum in Float32, whose terms should be as exact as whatever it is subtracted from.
  bool reach_a_sum = false;
};

ir::NodeMap<Uses> find_uses(const ir::Graph& graph) {
  ir::NodeMap<Uses> uses;
  for (const Value& output : graph.outputs) uses[output.node].need_rounding = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Uses own = uses[&*node];
    const bool combines = combines_halves(*node);
    const bool tolerates = combines || takes_unrounded(*node);
    for (const Value& input : node->inputs) {
      if (!is_half(input.dtype())) continue;
      Uses& theirs = uses[input.node];
      theirs.need_rounding |= !tolerates || (own.need_rounding && selects(*node));
      theirs.reach_a_sum |= combines || (tolerates && own.reach_a_sum);
    }
  }
  return uses;
}

void widen_nodes(ir::Graph& graph) {
  const ir::NodeMap<Uses> uses = find_uses(graph);
  ir::Builder b(graph, reference::fold_later);
  ir::ValueMap<Value> unrounded;
  const auto was_rounded = [&](Value value) { return unrounded.contains(value); };
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    const Uses& own = uses.at(&*node);
    const bool leads =
        own.reach_a_sum && node->op.is<op::Map>() && !reference::is_or_waits(node->output());
    const bool follows = leads || std::ranges::any_of(node->inputs, was_rounded);
    if (!(follows && takes_unrounded(*node)) && !combines_halves(*node)) continue;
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
    if (result != wide && !own.need_rounding) unrounded[result] = wide;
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
