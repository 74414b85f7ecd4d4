// Views and concatenations that merge or cancel.
#include <algorithm>

#include "passes/rules.h"

namespace conrod::passes {
namespace {

/// Whether `value` is a view that leaves the elements in their order.
bool keeps_order(Value value) {
  const auto* transpose = value.from<op::Transpose>();
  if (transpose == nullptr) return value.from<op::Reshape>() != nullptr;
  ir::Axes moved = transpose->order;
  std::erase_if(moved, [&](int axis) { return input_of(value).dim(axis) == 1; });
  return std::ranges::is_sorted(moved);
}

/// Whether `next` begins along `axis` where `slice` ends, and is otherwise the same.
bool continues(const op::Slice& slice, const op::Slice& next, int axis) {
  op::Slice expected = slice;
  expected.start[axis] = slice.start[axis] + slice.size[axis];
  expected.size[axis] = next.size[axis];
  return slice.step[axis] == 1 && std::as_const(expected).fields() == next.fields();
}

/// Whether `value` is a Concat whose one use is by another along the same axis.
bool is_nested(Rewriter& b, Value value) {
  const auto* inner = value.from<op::Concat>();
  const Node* user = inner != nullptr ? b.only_user(value) : nullptr;
  const auto* outer = user != nullptr ? user->op.as<op::Concat>() : nullptr;
  return outer != nullptr && outer->axis == inner->axis && b.users(value).size() == 1;
}

}  // namespace

Value view_of_uniform(Rewriter& b, Value value) {
  const std::optional<Tensor> element = uniform_element(value);
  return element ? b.broadcast(b.constant(*element), value.shape()) : Value();
}

Value merge_reshapes(Rewriter& b, Value value) {
  const Value inner = input_of(value);
  return keeps_order(inner) ? b.reshape(input_of(inner), value.shape()) : Value();
}

Value merge_transposes(Rewriter& b, Value value) {
  const Value inner = input_of(value);
  const auto* first = inner.from<op::Transpose>();
  if (first == nullptr) return keeps_order(value) ? merge_reshapes(b, value) : Value();
  ir::Axes order = value.from<op::Transpose>()->order;
  for (int& axis : order) axis = first->order[axis];
  return b.transpose(input_of(inner), order);
}

Value merge_broadcasts(Rewriter& b, Value value) {
  const Value inner = input_of(value);
  if (inner.from<op::Broadcast>() != nullptr) return b.broadcast(input_of(inner), value.shape());
  Dims padded = inner.shape();
  padded.insert(padded.begin(), value.rank() - inner.rank(), 1);
  return padded == value.shape() ? b.reshape(inner, padded) : Value();
}

Value merge_slices(Rewriter& b, Value value) {
  const Value inner = input_of(value);
  const auto* first = inner.from<op::Slice>();
  if (first == nullptr) return {};
  op::Slice slice = *value.from<op::Slice>();
  const auto is_huge = [](int64_t step) { return step > INT32_MAX || step < INT32_MIN; };
  if (std::ranges::any_of(first->step, is_huge) || std::ranges::any_of(slice.step, is_huge)) {
    return {};
  }
  for (int axis = 0; axis < value.rank(); ++axis) {
    slice.start[axis] = first->start[axis] + slice.start[axis] * first->step[axis];
    slice.step[axis] *= first->step[axis];
  }
  return b(slice, {input_of(inner)});
}

Value slice_of_concat(Rewriter& b, Value value) {
  const Value whole = input_of(value);
  const auto* concat = whole.from<op::Concat>();
  if (concat == nullptr) return {};
  op::Slice slice = *value.from<op::Slice>();
  const int axis = concat->axis;
  if (slice.step[axis] != 1) return {};
  Dim& start = slice.start[axis];
  for (const Value& part : whole.node->inputs) {
    if (!ir::proves_at_most(0, start)) break;
    if (ir::proves_at_most(start + slice.size[axis], part.dim(axis))) return b(slice, {part});
    start = start - part.dim(axis);
  }
  return {};
}

Value flatten_concat(Rewriter& b, Value value) {
  // The outermost takes the whole nest at once, so that a deep one is not copied again and again.
  if (is_nested(b, value)) return {};
  Values parts;
  const int axis = value.from<op::Concat>()->axis;
  for (Values pending = {value}; !pending.empty();) {
    const Value part = pending.back();
    pending.pop_back();
    if (part == value || is_nested(b, part)) {
      pending.insert(pending.end(), part.node->inputs.rbegin(), part.node->inputs.rend());
    } else if (part.dim(axis) != 0) {
      parts.push_back(part);
    }
  }
  return parts.empty() || parts == value.node->inputs ? Value() : b.concat(parts, axis);
}

Value concat_of_copies(Rewriter& b, Value value) {
  const Values& parts = value.node->inputs;
  const bool repeats = parts[0].dim(value.from<op::Concat>()->axis) == 1 &&
                       std::ranges::count(parts, parts[0]) == std::ssize(parts);
  return repeats ? b.broadcast(parts[0], value.shape()) : Value();
}

Value concat_of_slices(Rewriter& b, Value value) {
  const int axis = value.from<op::Concat>()->axis;
  const Value first = input_of(value);
  if (first.from<op::Slice>() == nullptr) return {};
  op::Slice joined = *first.from<op::Slice>();
  for (const Value& part : std::span(value.node->inputs).subspan(1)) {
    const auto* next = part.from<op::Slice>();
    if (next == nullptr || input_of(part) != input_of(first) || !continues(joined, *next, axis)) {
      return {};
    }
    joined.size[axis] = joined.size[axis] + next->size[axis];
  }
  return b(joined, {input_of(first)});
}

}  // namespace conrod::passes
