// Moves views from between an operation and the Maps that follow it, so that they can be fused.
#include <algorithm>

#include "passes/rules.h"

namespace conrod::passes {
namespace {

/// The operation under the Maps that lead to `value`, if they could all be fused with it.
const Node* anchor_of(Rewriter& b, Value value, int depth = 6) {
  const auto is_elementwise = [](const Node* user) { return user->op.is<op::Map>(); };
  if (b.only_user(value) == nullptr && !std::ranges::all_of(b.users(value), is_elementwise)) {
    return nullptr;
  }
  const ir::Op& op = value.node->op;
  if (op.is<op::MatMul, op::CodedMatMul, op::Conv, op::ConvTranspose, op::Norm>())
    return value.node;
  if (!op.is<op::Map>() || depth == 0) return nullptr;
  for (const Value& input : value.node->inputs) {
    if (input.shape() != value.shape()) continue;
    if (const Node* anchor = anchor_of(b, input, depth - 1)) return anchor;
  }
  return nullptr;
}

/// Whether a Map of `view` could be fused with what the view shows, if it stood before the view.
bool hides_work(Rewriter& b, Value view, int depth = 16) {
  const Value source = input_of(view);
  const ir::Op& op = source.node->op;
  const auto fuses = [&](const Node* user) { return user == view.node || user->op.is<op::Map>(); };
  if (!std::ranges::all_of(b.users(source), fuses)) return false;
  if (op.is<op::Reshape, op::Transpose>()) return depth > 0 && hides_work(b, source, depth - 1);
  return !op.is_view() && !source.node->inputs.empty() && source.node->types.size() == 1 &&
         !op.is<op::Concat, op::If, op::Loop, op::Host, op::Deferred>();
}

/// The first operand of `value` that has its shape and is a `View` in the way of fusion.
template <class View>
Value viewed_operand(Rewriter& b, Value value) {
  for (const Value& x : value.node->inputs) {
    if (x.from<View>() != nullptr && x.shape() == value.shape() && hides_work(b, x)) return x;
  }
  return {};
}

/// The shape in which an `operand` that broadcasts to `to` broadcasts to its reshape `from`.
std::optional<Dims> shape_before_reshape(const Dims& operand, const Dims& from, const Dims& to) {
  const Dims from_strides = ir::dense_strides(from);
  const Dims to_strides = ir::dense_strides(to);
  Dims shape(from.size(), 1);
  size_t next = 0;
  for (size_t i = 0, axis = to.size() - operand.size(); i < operand.size(); ++i, ++axis) {
    if (operand[i] == 1) continue;
    while (next < from.size() &&
           (from[next] != to[axis] || from_strides[next] != to_strides[axis])) {
      ++next;
    }
    if (next == from.size()) return std::nullopt;
    shape[next++] = operand[i];
  }
  return shape;
}

}  // namespace

Value map_before_transpose(Rewriter& b, Value value) {
  const Value viewed = viewed_operand<op::Transpose>(b, value);
  if (!viewed) return {};
  const ir::Axes& order = viewed.from<op::Transpose>()->order;
  const auto follows = [&](Value operand) {
    const auto* transpose = operand.from<op::Transpose>();
    return operand.shape() != value.shape() || operand.constant() != nullptr ||
           (transpose != nullptr && transpose->order == order);
  };
  if (!std::ranges::all_of(value.node->inputs, follows)) return {};

  ir::Axes back(order.size());
  for (int axis = 0; axis < value.rank(); ++axis) back[order[axis]] = axis;
  Values operands = value.node->inputs;
  for (Value& operand : operands) {
    const auto* transpose = operand.from<op::Transpose>();
    if (transpose != nullptr && transpose->order == order) {
      operand = input_of(operand);
    } else if (operand.rank() > 0) {
      operand = b.transpose(with_rank(b, operand, value.rank()), back);
    }
  }
  return b.transpose(b(value.node->op, operands), order);
}

Value map_before_reshape(Rewriter& b, Value value) {
  const Value viewed = viewed_operand<op::Reshape>(b, value);
  if (!viewed) return {};
  const Value source = input_of(viewed);
  const Node* anchor = anchor_of(b, source);
  const Dims& shape = source.shape();
  const auto is_alike = [&](Value x) {
    return x.from<op::Reshape>() && input_of(x).shape() == shape;
  };

  std::vector<Dims> shapes;
  for (const Value& operand : value.node->inputs) {
    std::optional<Dims> before = operand.rank() == 0 ? Dims() : shape;
    if (operand.shape() != value.shape()) {
      if (operand.rank() > 0) before = shape_before_reshape(operand.shape(), shape, value.shape());
    } else if (!is_alike(operand) && operand.constant() == nullptr) {
      // A residual follows only a product, whose rows it can take for no more than a view.
      const bool follows = anchor != nullptr && anchor->op.is<op::MatMul, op::CodedMatMul>() &&
                           !operand.node->op.is_view() &&
                           (b.only_user(operand) == nullptr || anchor_of(b, operand) == nullptr);
      if (!follows) return {};
    }
    if (!before) return {};
    shapes.push_back(*before);
  }
  Values operands;
  for (const Value& operand : value.node->inputs) {
    const bool undone = is_alike(operand) && operand.shape() == value.shape();
    operands.push_back(undone ? input_of(operand) : b.reshape(operand, shapes[operands.size()]));
  }
  return b.reshape(b(value.node->op, operands), value.shape());
}

}  // namespace conrod::passes
