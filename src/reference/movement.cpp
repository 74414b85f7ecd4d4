// Views made dense, concatenation and padding.
#include "base/arithmetic.h"
#include "reference/evaluate.h"
#include "reference/operations.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

using Mode = ir::op::Pad::Mode;

/// Copies `part` into `whole`, from the element at `offset` on.
void place(const Tensor& part, const Tensor& whole, const Shape& whole_strides, int64_t offset) {
  if (part.count() == 0) return;
  copy_strided(part.dtype(), part.shape(), part.data(), dense_strides(part.shape()),
               address(whole, offset), whole_strides);
}

/// The element of an axis of `size` that padding shows at `position`.
int64_t padded_source(int64_t position, int64_t size, Mode mode) {
  if (mode == Mode::Edge || size <= 1) return std::max<int64_t>(std::min(position, size - 1), 0);
  const int64_t period = mode == Mode::Wrap ? size : 2 * (size - 1);
  const int64_t phase = position - floor_div(position, period) * period;
  return phase < size ? phase : period - phase;
}

Tensor pad_from_itself(Tensor x, const Shape& before, const Shape& padded, Mode mode) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (padded[axis] == x.shape()[axis]) continue;
    const Tensor sources(DType::Int64, {padded[axis]});
    for (int64_t i = 0; i < padded[axis]; ++i) {
      sources.data<int64_t>()[i] = padded_source(i - before[axis], x.shape()[axis], mode);
    }
    x = gather(x, sources, axis);
  }
  return x;
}

}  // namespace

Tensor transpose(const Tensor& x, const ir::Axes& order) {
  const Shape dense = dense_strides(x.shape());
  Shape shape;
  Shape strides;
  bool moves = false;
  int previous = -1;
  for (const int axis : order) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(dense[axis]);
    if (shape.back() != 1) moves |= std::exchange(previous, axis) > axis;
  }
  return moves ? view(x, std::move(shape), strides) : x.reshaped(std::move(shape));
}

ir::Axes inverse(const ir::Axes& order) {
  ir::Axes back(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return back;
}

Tensor broadcast(const Tensor& x, Shape shape) {
  CONROD_CHECK(broadcast_shapes(x.shape(), shape) == shape, "{} cannot be broadcast to [{}]", x,
               join(shape, ","));
  if (element_count(shape) == x.count()) return x.reshaped(std::move(shape));
  const Shape strides = broadcast_strides(x.shape(), shape.size());
  return view(x, std::move(shape), strides);
}

Tensor slice(const Tensor& x, const Shape& start, Shape size, const Shape& step) {
  if (element_count(size) == 0) return {x.dtype(), std::move(size)};
  Shape strides = dense_strides(x.shape());
  int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t last = checked_add(start[axis], checked_mul(size[axis] - 1, step[axis]));
    CONROD_CHECK(std::min(start[axis], last) >= 0 && std::max(start[axis], last) < x.shape()[axis],
                 "the slice from {} to {} leaves an axis of size {}", start[axis], last,
                 x.shape()[axis]);
    offset += start[axis] * strides[axis];
    if (size[axis] > 1) strides[axis] *= step[axis];
  }
  return view(x, std::move(size), strides, offset);
}

Tensor concat(const Tensors& parts, int axis) {
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) shape[axis] += part.shape()[axis];
  const Shape strides = dense_strides(shape);
  Tensor result(parts[0].dtype(), std::move(shape));
  int64_t offset = 0;
  for (const Tensor& part : parts) {
    place(part, result, strides, offset);
    offset += part.shape()[axis] * strides[axis];
  }
  return result;
}

Tensor pad(const Tensor& x, const Tensor& fill, const Shape& before, const Shape& after,
           Mode mode) {
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] += before[axis] + after[axis];
  if (mode != Mode::Constant) return pad_from_itself(x, before, shape, mode);

  Tensor result = view(fill, shape, Shape(shape.size(), 0));
  const Shape strides = dense_strides(shape);
  int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) offset += before[axis] * strides[axis];
  place(x, result, strides, offset);
  return result;
}

}  // namespace conrod::reference
