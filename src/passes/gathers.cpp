// Gathers that can be views, or do with less.
#include <algorithm>

#include "passes/rules.h"
#include "reference/evaluate.h"

namespace conrod::passes {
namespace {

/// The elements of a tensor, in row-major order.
struct Progression {
  Dim start;
  int64_t step;
};

std::optional<Progression> constant_progression(const Tensor& tensor) {
  const Tensor wide = reference::convert(tensor, DType::Int64);
  const std::span<int64_t> x = wide.values<int64_t>();
  const auto is_huge = [](int64_t index) { return index > INT32_MAX || index < INT32_MIN; };
  if (x.empty() || std::ranges::any_of(x, is_huge)) return std::nullopt;
  const int64_t step = x.size() > 1 ? x[1] - x[0] : 0;
  const auto breaks = [&](int64_t a, int64_t b) { return b - a != step; };
  if (std::ranges::adjacent_find(x, breaks) != x.end()) return std::nullopt;
  return Progression{x[0], step};
}

std::optional<Dim> single_size(Value value) {
  const std::optional<Dims> sizes = ir::known_sizes(value);
  return sizes && sizes->size() == 1 ? std::optional(sizes->front()) : std::nullopt;
}

/// Whether no axis but `axis` holds more than one element.
bool is_line(Dims shape, int axis) {
  shape[axis] = 1;
  return is_all(shape, 1);
}

std::optional<Progression> progression(Value value, int depth = 8) {
  if (const Tensor* tensor = value.constant()) return constant_progression(*tensor);
  if (const std::optional<Dim> size = single_size(value)) return Progression{*size, 0};
  if (value.from<op::Iota>() != nullptr) return Progression{0, 1};
  if (is_map(value, Fn::Cast) && input_of(value).from<op::Iota>() != nullptr) {
    // Where 32 bits would wrap, the Iota alone would take 16 GB.
    return bits_of(value.dtype()) >= 32 ? progression(input_of(value)) : std::nullopt;
  }
  if (depth == 0 || (!value.node->op.is_view() && !is_map(value, Fn::Add))) return std::nullopt;

  std::optional<Progression> inner = progression(input_of(value), depth - 1);
  if (!inner || value.from<op::Reshape>() != nullptr) return inner;
  if (is_map(value, Fn::Add)) {
    const std::optional<Dim> shift = single_size(input_of(value, 1));
    if (!shift || value.dtype() != DType::Int64) return std::nullopt;
    return Progression{inner->start + *shift, inner->step};
  }
  if (inner->step == 0) return inner;
  const auto* slice = value.from<op::Slice>();
  const int last = value.rank() - 1;
  if (slice == nullptr || !is_line(input_of(value).shape(), last) || slice->step[last] != 1) {
    return std::nullopt;
  }
  return Progression{inner->start + slice->start[last] * inner->step, inner->step};
}

/// The elements of `x` along `axis` that `indices` name; only one if they are all the same.
Value select(Rewriter& b, Value x, int axis, Value indices) {
  const std::optional<Progression> line = progression(indices);
  if (!line) return {};
  const Dim& size = x.dim(axis);
  const Dim all = ir::product(indices.shape());
  const Dim count = line->step == 0 ? 1 : all;
  const Dim last = line->start + (count - 1) * line->step;
  Dim low = line->step < 0 ? last : line->start;
  Dim high = line->step < 0 ? line->start : last;
  Dim start = line->start;
  if (ir::proves_at_most(high, -1)) {
    for (Dim* index : {&low, &high, &start}) *index = *index + size;
  } else if (!ir::proves_at_most(0, low)) {
    return {};
  }
  if (!ir::proves_at_most(0, low) || !ir::proves_at_most(high + 1, size)) {
    // With no indices nothing is out of range, so the checks must pass then.
    const bool checkable = ir::proves_at_most(1, all) || (line->start == 0 && line->step == 1);

    const Dim reach = start == line->start ? high + 1 : size - low;
    if (!checkable || (reach.is_constant() && size.is_constant())) return {};
    b.require(reach, op::Require::Relation::AtMost, size,
              "an index is out of range: it needs an axis of size {}, but the size is {}");
  }
  return b.slice(x, axis, start, count, line->step == 0 ? 1 : line->step);
}

}  // namespace

Value gather_as_slice(Rewriter& b, Value value) {
  const int axis = value.from<op::Gather>()->axis;
  const Value indices = input_of(value, 1);
  const Value selected = select(b, input_of(value), axis, indices);
  if (!selected) return {};
  Dims shape = value.shape();
  if (selected.dim(axis) == 1) std::fill_n(shape.begin() + axis, indices.rank(), 1);
  return b.broadcast(b.reshape(selected, shape), value.shape());
}

Value gather_elements_as_slice(Rewriter& b, Value value) {
  const int axis = value.from<op::GatherElements>()->axis;
  if (!is_line(input_of(value).shape(), axis) || !is_line(value.shape(), axis)) return {};
  const Value selected = select(b, input_of(value), axis, input_of(value, 1));
  return selected ? b.broadcast(selected, value.shape()) : Value();
}

Value gather_by_ranks(Rewriter& b, Value value) {
  const Value indices = input_of(value, 1);
  if (!is_map(indices, Fn::Cast) || indices.dtype() != DType::Int32) return {};
  const Value ranks = input_of(indices);
  const auto* top = ranks.from<op::TopK>();
  const bool fits = top != nullptr && ranks.index == 1 &&
                    ir::proves_at_most(input_of(ranks).dim(top->axis), INT32_MAX);
  return fits ? b(value.node->op, {input_of(value), ranks}) : Value();
}

Value slice_of_gather(Rewriter& b, Value value) {
  const op::Slice& slice = *value.from<op::Slice>();
  const Value whole = input_of(value);
  const auto* gather = whole.from<op::Gather>();
  if (gather == nullptr || b.only_user(whole) == nullptr || input_of(whole, 1).rank() != 1)
    return {};
  const int axis = gather->axis;
  Dims shape = whole.shape();
  shape[axis] = slice.size[axis];
  const auto is_forward = [](int64_t step) { return step == 1; };
  if (shape != slice.size || !std::ranges::all_of(slice.step, is_forward)) return {};
  return b(*gather,
           {input_of(whole), b.slice(input_of(whole, 1), 0, slice.start[axis], shape[axis])});
}

}  // namespace conrod::passes
