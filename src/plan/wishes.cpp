#include "plan/wishes.h"

#include <algorithm>
#include <cmath>

#include "plan/strides.h"

namespace conrod::plan {
namespace {

namespace op = ir::op;

void merge(Wish& wish, const Wish& more) {
  if (more.order && (!wish.order || more.firm || !wish.firm)) {
    wish.order = more.order;
    wish.firm = more.firm;
  }
  wish.internal |= more.internal;
  wish.exact |= more.exact;
  wish.pinned |= more.pinned;
}

/// What a view's input must be like for its output to be as wished.
Wish through_view(const ir::Node& view, Wish wish, const ir::Binding& typical) {
  const ir::Dims& from = view.inputs[0].shape();
  const ir::Dims& to = view.types[0].shape;
  if (const auto* transpose = view.op.as<op::Transpose>(); transpose != nullptr && wish.order) {
    for (int& axis : *wish.order) axis = transpose->order[axis];
  } else if (view.op.is<op::Reshape>()) {
    const ir::Axes order = wish.order.value_or(row_major(view.types[0].rank()));
    const auto strides = reshaped_strides(to, strides_in_order(to, order), from);
    wish.order = strides ? order_of(from, *strides, typical) : row_major(view.inputs[0].rank());
    wish.firm &= strides.has_value();
  } else if (view.op.is<op::Broadcast>()) {
    return {.exact = wish.exact, .pinned = wish.pinned};
  }
  return wish;
}

void wish_wide(const Cluster& cluster, Wishes& wishes) {
  for (const ir::Value& output : cluster.last().outputs()) wishes[output].pinned = true;
  for (const ir::Node* node : cluster.nodes) {
    for (const ir::Value& input : node->inputs) wishes[input].pinned = true;
  }
}

/// Its results are elements of its inputs, their positions, or values between a few of them.
bool picks_from_inputs(const ir::Node& node) {
  return node.op.is<op::Pad, op::Blend, op::Gather, op::GatherElements, op::GatherNd,
                    op::ScatterElements, op::ScatterNd, op::TopK, op::ArgReduce, op::Suppress>();
}

/// False for anything but a float32 constant, or a view of one.
template <class Predicate>
bool has_element(ir::Value value, Predicate predicate) {
  while (value.node->op.is_view()) value = value.node->inputs[0];
  const Tensor* constant = value.constant();
  return constant != nullptr && constant->dtype() == DType::Float32 &&
         std::ranges::any_of(constant->values<float>(), predicate);
}

constexpr float kLargeFactor = 64;
bool is_large(const ir::Value& factor) {
  return has_element(factor, [](float x) { return std::abs(x) > kLargeFactor; });
}
bool is_small(const ir::Value& divisor) {
  return has_element(divisor, [](float x) { return std::abs(x) * kLargeFactor < 1; });
}

/// Whether a product of bytes scales its large sums back to what one of floats would give.
bool rescales_sums(const Cluster& cluster) {
  const ir::Node* node = cluster.nodes[0];
  if (!ir::multiplies_bytes(*node)) return false;
  while (node != &cluster.last() && node->users.size() == 1) {
    node = node->users[0];
    const ir::Fn fn = node->op.as<op::Map>()->fn;
    if (fn == ir::Fn::Cast || fn == ir::Fn::Add) continue;
    const auto is_not_small = [](float x) { return std::abs(x) * kLargeFactor >= 1; };
    return fn == ir::Fn::Mul && node->types[0].dtype == DType::Float32 &&
           node->inputs[1].constant() != nullptr && !has_element(node->inputs[1], is_not_small);
  }
  return false;
}

}  // namespace

Wishes gather_wishes(const Part& part, const std::vector<Cluster>& clusters, const Backend& backend,
                     const Pins& pins, const ir::Binding& typical) {
  Wishes wishes;
  for (const ir::Value& output : part.outputs) {
    wishes[output] = {.order = row_major(output.rank()), .exact = true};
  }
  for (auto cluster = clusters.rbegin(); cluster != clusters.rend(); ++cluster) {
    ir::Node& last = cluster->last();
    const bool pinned = pins.hold(*cluster);
    if (pinned) wish_wide(*cluster, wishes);
    // A scatter sums in its result.
    wishes[last.output()].exact |= last.op.is<op::ScatterElements, op::ScatterNd>();
    const Wish wish = wishes[last.output()];
    if (last.op.is_view()) {
      merge(wishes[last.inputs[0]], through_view(last, wish, typical));
      continue;
    }
    if (last.op.is<op::Concat>()) {
      for (const ir::Value& input : last.inputs) merge(wishes[input], wish);
      continue;
    }
    const ir::Node* anchor = cluster->anchor();
    const bool exact = wish.exact || !is_float(last.types.back().dtype);
    // Levels are no sizes or indices, and are coarser than any float.
    const bool makes_integers = !ir::multiplies_bytes(*cluster->nodes[0]) &&
                                std::ranges::any_of(cluster->nodes, [](const ir::Node* node) {
                                  return is_integer(node->types[0].dtype);
                                });
    for (const ir::Value& load : cluster->loads()) {
      merge(wishes[load], {.exact = makes_integers ||
                                    (exact && (anchor == nullptr || picks_from_inputs(*anchor)))});
    }
    const Backend& runner = pinned && pins.divert(*cluster) ? *pins.wide : backend;
    for (int i = 0; anchor != nullptr && i < std::ssize(anchor->inputs); ++i) {
      const Demand demand = runner.input_demand(*anchor, i);
      const bool boxes = anchor->op.is<op::RoiAlign>() && i == 1;
      Wish asked{.internal = demand.internal,
                 .exact = boxes || (exact && picks_from_inputs(*anchor))};
      if (demand.like_result) asked.order = wish.order;
      if (demand.layout != Demand::Layout::Any && demand.layout != Demand::Layout::Matrix) {
        asked.order = order_for(demand.layout, anchor->inputs[i].rank());
        asked.firm = true;
      }
      merge(wishes[anchor->inputs[i]], asked);
    }
  }
  return wishes;
}

bool is_huge(const ir::Value& value) {
  constexpr float kLargestSafe = 1 << 14;
  return has_element(value, [](float x) { return std::abs(x) > kLargestSafe; });
}

bool may_leave_half_range(const Cluster& cluster) {
  const bool rescales = rescales_sums(cluster);
  const auto grows = [&](const ir::Node* node) {
    const auto* map = node->op.as<op::Map>();
    const ir::Values& operands = node->inputs;
    if (node->op.is<op::Blend>()) return std::ranges::any_of(operands, is_large);
    if (map == nullptr) return std::ranges::any_of(operands, is_huge);
    switch (map->fn) {
      case ir::Fn::Mul:
        return operands[0] == operands[1] || std::ranges::any_of(operands, is_large);
      case ir::Fn::Div: return operands[1].constant() == nullptr || is_small(operands[1]);
      case ir::Fn::Cast: return !rescales;
      case ir::Fn::Bitcast:
      case ir::Fn::Exp:
      case ir::Fn::Pow:
      case ir::Fn::Tan:
      case ir::Fn::Sinh:
      case ir::Fn::Cosh: return true;
      default: return false;
    }
  };
  return std::ranges::any_of(cluster.nodes, grows) ||
         (!rescales && std::ranges::any_of(cluster.loads(), is_huge));
}

}  // namespace conrod::plan
