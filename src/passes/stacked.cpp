#include "passes/stacked.h"

#include <algorithm>
#include <numeric>

namespace conrod::passes {
namespace {

/// Visits an operation, and adds the one that does its work on stacks.
class Stacker {
 public:
  Stacker(ir::Builder& builder, const Node& node, const std::vector<Operand>& inputs, int64_t count)
      : b_(builder), result_(node.types[0].shape), in_(inputs), count_(count) {}

  Values operator()(const op::Map& op) {
    Values operands;
    for (const Operand& input : in_) operands.push_back(aligned(input));
    return {b_(op, operands)};
  }
  Values operator()(const op::Reshape& /*op*/) { return {as_results(in_[0].value)}; }
  Values operator()(const op::Broadcast& op) {
    return {b_.broadcast(aligned(in_[0]), with_first(count_, op.shape))};
  }
  Values operator()(op::Transpose op) {
    shift(op.order);
    op.order.insert(op.order.begin(), 0);
    return {b_(op, {in_[0].value})};
  }
  Values operator()(op::Slice op) {
    op.step.insert(op.step.begin(), 1);
    return {b_(op::Slice{with_first(0, op.start), with_first(count_, op.size), op.step},
               {in_[0].value})};
  }
  Values operator()(const op::Pad& op) {
    return {b_(op::Pad{with_first(0, op.before), with_first(0, op.after), op.mode},
               {in_[0].value, in_[1].value})};
  }
  Values operator()(const op::Concat& op) {
    Values parts;
    for (const Operand& input : in_) parts.push_back(stack(input));
    return {b_.concat(parts, op.axis + 1)};
  }

  Values operator()(const op::Gather& op) {
    const auto [x, indices] = std::pair(in_[0].value, in_[1].value);
    if (!in_[1].stacked) return {b_(op::Gather{op.axis + 1}, {x, indices})};
    if (!in_[0].stacked) return {move_axis(b_, b_(op, {x, indices}), op.axis, 0)};
    const Dim each = ir::product({indices.shape().begin() + 1, indices.shape().end()});
    return {as_results(x.rank() == 2
                           ? b_(op::GatherElements{1}, {x, b_.reshape(indices, {count_, each})})
                           : b_(op::GatherNd{1}, {x, b_.reshape(indices, {count_, each, 1})}))};
  }

  /// The copies become more classes of each image, or else more images.
  Values operator()(const op::Suppress& op) {
    const Value scores = stack(in_[1]);
    const auto [images, classes, boxes] = std::tuple(scores.dim(1), scores.dim(2), scores.dim(3));
    if (in_[0].stacked) {
      return {as_results(b_(op, {b_.reshape(in_[0].value, {count_ * images, boxes, 4}),
                                 b_.reshape(scores, {count_ * images, classes, boxes}),
                                 in_[2].value, in_[3].value}))};
    }
    const Value all = b_.reshape(move_axis(b_, scores, 0, 1), {images, count_ * classes, boxes});
    const Value kept = b_(op, {in_[0].value, all, in_[2].value, in_[3].value});
    return {move_axis(b_, b_.reshape(kept, {images, count_, classes, op.limit}), 1, 0)};
  }

  /// The rest work along one axis or some of their only input.
  template <class T>
  Values operator()(T op) {
    if constexpr (requires { op.axis; }) ++op.axis;
    if constexpr (requires { op.axes; }) shift(op.axes);
    return b_.add(op, {in_[0].value});
  }

 private:
  static void shift(ir::Axes& axes) {
    for (int& axis : axes) ++axis;
  }

  Value as_results(Value x) { return b_.reshape(x, with_first(count_, result_)); }

  Value stack(const Operand& input) {
    const auto& [value, stacked] = input;
    return stacked ? value : b_.broadcast(value, with_first(count_, value.shape()));
  }

  /// In a shape that broadcasts to the stacked result.
  Value aligned(const Operand& input) {
    if (!input.stacked) return input.value;
    Dims shape = input.value.shape();
    shape.insert(shape.begin() + 1, result_.size() + 1 - shape.size(), 1);
    return b_.reshape(input.value, shape);
  }

  ir::Builder& b_;
  const Dims& result_;
  const std::vector<Operand>& in_;
  Dim count_;
};

}  // namespace

bool is_stackable(const Node& node, const std::vector<bool>& stacked) {
  if (const auto* gather = node.op.as<op::Gather>()) {
    return gather->axis == 0 || !stacked[0] || !stacked[1];
  }
  if (node.op.is<op::Suppress>()) return !stacked[2] && !stacked[3];
  if (node.op.is<op::Pad>()) return !stacked[1];
  return node.op.is_view() || node.op.is<op::Map, op::Concat, op::Reduce, op::ArgReduce,
                                         op::Accumulate, op::TopK, op::Softmax, op::Norm>();
}

Values stack_op(ir::Builder& b, const Node& node, const std::vector<Operand>& inputs,
                int64_t count) {
  return node.op.visit(Stacker(b, node, inputs, count));
}

Value move_axis(ir::Builder& b, Value x, int from, int to) {
  ir::Axes order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return b.transpose(x, order);
}

Dims with_first(const Dim& first, Dims dims) {
  dims.insert(dims.begin(), first);
  return dims;
}

}  // namespace conrod::passes
