#include "lower/registry.h"

namespace conrod::lower {
namespace {

/// Any position beyond this acts like it, and arithmetic on it cannot overflow.
constexpr int64_t kFar = ir::kMaxSize + 1;

/// Counts a negative position from the end.
Dim from_front(const Dim& position, const Dim& length) {
  if (position.is_constant() && (position.value() >= kFar || position.value() <= -kFar)) {
    return position.value() > 0 ? length : Dim(-1);
  }
  const ir::Interval bounds = position.bounds();
  const bool unbounded = bounds.low == INT64_MIN || bounds.high == INT64_MAX;
  const Dim near = unbounded && bounds.low < 0 ? max(min(position, kFar), -kFar) : position;
  return bounds.low >= 0 ? near : near + is_less(near, 0) * length;
}

/// Without a maximum where it can be done, so that the parts of an axis add up to the whole.
Dim gap(const Dim& from, const Dim& to) {
  return proves_at_most(from, to) ? to - from : max(to - from, 0);
}

/// The axes named by input `i` or the attribute "axes", or else the first `count`.
Axes named_axes(Call& call, int i, int rank, size_t count) {
  const std::optional<Shape> named = call.ints_from(i, "axes");
  const Axes axes = named ? checked_axes(*named, rank) : axis_range(0, std::min<int>(count, rank));
  CONROD_CHECK(axes.size() == count, "{} positions are given for {} axes", count, axes.size());
  return axes;
}

Exprs slice_node(Call& call) {
  const Expr x = call.input(0);
  const Dims starts = call.sizes_from(1, "starts").value_or(Dims());
  const Dims ends = call.sizes_from(2, "ends").value_or(Dims());
  const Axes axes = named_axes(call, 3, x.rank(), starts.size());
  const Shape steps = call.has(4) ? call.known_ints(4) : Shape(axes.size(), 1);
  CONROD_CHECK(ends.size() == axes.size() && steps.size() == axes.size(),
               "it has {} starts, {} ends and {} steps", starts.size(), ends.size(), steps.size());
  op::Slice part{Dims(x.rank(), 0), x.shape(), Shape(x.rank(), 1)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    const Dim& length = x.dim(axis);
    const int64_t step = std::clamp(steps[i], -kFar, kFar);
    CONROD_CHECK(step != 0, "a step is 0");
    const Dim start = max(from_front(starts[i], length), 0);
    const Dim end = from_front(ends[i], length);
    part.start[axis] = min(start, step > 0 ? length : length - 1);
    const Dim distance =
        step > 0 ? gap(start, min(end, length)) : gap(max(end, -1), part.start[axis]);
    part.size[axis] = divide_up(distance, std::abs(step));
    part.step[axis] = proves_at_most(part.size[axis], 1) ? 1 : step;
  }
  return {x.apply(part)};
}

Exprs concat_node(Call& call) {
  const Exprs all = call.inputs();
  // PyTorch lets an empty vector join anything.
  Exprs parts = all;
  std::erase_if(parts, [](const Expr& part) { return part.shape() == Dims{0}; });
  if (parts.empty()) parts = all;
  return {concat(parts, call.axis(parts[0].rank(), 1))};
}

Exprs split(Call& call) {
  const Expr x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const int count = call.output_count();
  Dims lengths = call.sizes_from(1, "split", kSizeBounds).value_or(Dims());
  if (lengths.empty()) {
    const bool uneven = call.opset() >= 18;
    const Dim each = uneven ? divide_up(x.dim(axis), count) : x.dim(axis) / count;
    lengths.assign(count, each);
    if (uneven) lengths.back() = x.dim(axis) - each * (count - 1);
  }
  CONROD_CHECK(std::ssize(lengths) == count, "it has {} outputs but {} lengths", count,
               lengths.size());
  return split_along(x, axis, lengths);
}

/// Negative amounts crop.
Expr pad_or_crop(Expr x, op::Pad amounts, Expr fill) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    Dim& before = amounts.before[axis];
    Dim& after = amounts.after[axis];
    const Dim& length = x.dim(axis);
    if (!proves_at_most(0, before) || !proves_at_most(0, after)) {
      const Dim total = length + before + after;
      x.builder->require(0, Relation::AtMost, total, "it crops an axis to below {}, to {}");
      // A crop may reach through the data into the other end's padding.
      const Dim front = min(max(-before, 0), length);
      const Dim kept = max(length - front - max(-after, 0), 0);
      x = slice(x, axis, front, kept);
      before = min(max(before, 0), total);
      after = total - kept - before;
    }
  }
  const Dims none(x.rank(), 0);
  return amounts.before == none && amounts.after == none ? x : x.apply(amounts, {fill});
}

Expr zero_of(Expr x) { return constant(*x.builder, Tensor::zeros(x.dtype(), {})); }

Exprs pad_node(Call& call) {
  const Expr x = call.input(0);
  const Dims pads =
      call.sizes_from(1, call.opset() < 2 ? "paddings" : "pads", {-kFar, kFar}).value_or(Dims());
  const Axes axes =
      call.has(3) ? checked_axes(call.known_ints(3), x.rank()) : axis_range(0, x.rank());
  CONROD_CHECK(pads.size() == 2 * axes.size(), "{} amounts are given for the ends of {} axes",
               pads.size(), axes.size());
  const int mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  op::Pad amounts{Dims(x.rank(), 0), Dims(x.rank(), 0), static_cast<op::Pad::Mode>(mode)};
  for (size_t i = 0; i < axes.size(); ++i) {
    amounts.before[axes[i]] = pads[i];
    amounts.after[axes[i]] = pads[axes.size() + i];
  }
  const bool has_fill = call.has(2) && call.input(2).count() != 0;
  const Expr fill = has_fill            ? call.scalar(2)
                    : call.has("value") ? x.like(call.real("value"))
                                        : zero_of(x);
  return {pad_or_crop(x, amounts, fill)};
}

Exprs centre_crop_pad(Call& call) {
  const Expr x = call.input(0);
  const Dims shape = call.sizes(1, kSizeBounds);
  const Axes axes = named_axes(call, 2, x.rank(), shape.size());
  op::Pad amounts{Dims(x.rank(), 0), Dims(x.rank(), 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = shape[i] - x.dim(axes[i]);
    amounts.before[axes[i]] = max(growth, 0) / 2 - max(-growth, 0) / 2;
    amounts.after[axes[i]] = growth - amounts.before[axes[i]];
  }
  return {pad_or_crop(x, amounts, zero_of(x))};
}

Exprs trilu(Call& call) {
  const Expr x = call.input(0);
  const Expr rows = positions(x, x.rank() - 2);
  const Expr diagonals = positions(x, x.rank() - 1) - rows;
  const Expr k = call.has(1) ? cast(call.scalar(1), DType::Int64) : rows.like(0);
  const Expr kept = call.flag("upper", true) ? at_least(diagonals, k) : at_most(diagonals, k);
  return {where(kept, x, zero_of(x))};
}

}  // namespace

Operators slicing_operators() {
  return {
      {"CenterCropPad", centre_crop_pad},
      {"Concat", concat_node},
      {"DynamicSlice", slice_node, "The name that opset 9 gave to Slice with inputs"},
      {"Pad", pad_node},
      {"Slice", slice_node},
      {"Split", split},
      {"Trilu", trilu},
  };
}

}  // namespace conrod::lower
