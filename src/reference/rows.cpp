#include "reference/rows.h"

#include "base/error.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace conrod::reference {
namespace {

std::vector<Rows::Axis> axes_of(const Shape& shape, const std::vector<Shape>& strides) {
  std::vector<Rows::Axis> axes(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    axes[axis].size = shape[axis];
    for (size_t i = 0; i < strides.size(); ++i) axes[axis].strides.at(i) = strides[i][axis];
  }
  return axes;
}

bool continues(const Rows::Axis& outer, const Rows::Axis& inner) {
  return std::ranges::equal(outer.strides, inner.strides,
                            [&](int64_t a, int64_t b) { return a == b * inner.size; });
}

}  // namespace

int64_t count_between(const Shape& shape, int64_t begin, int64_t end) {
  int64_t count = 1;
  for (int64_t axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

Shape broadcast_strides(const Shape& shape, size_t rank) {
  Shape strides(rank, 0);
  int64_t stride = 1;
  for (int64_t back = 1; back <= std::ssize(shape); ++back) {
    if (shape.end()[-back] != 1) strides.end()[-back] = stride;
    stride *= shape.end()[-back];
  }
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  for (size_t i = 0, at = a.size() - b.size(); i < b.size(); ++i, ++at) {
    if (shape[at] == 1) shape[at] = b[i];
    CONROD_CHECK(b[i] == 1 || b[i] == shape[at], "[{}] and [{}] cannot be broadcast together",
                 join(a, ","), join(b, ","));
  }
  return shape;
}

Rows::Rows(std::vector<Axis> axes) : axes_(std::move(axes)) {
  size_t kept = 0;
  for (const Axis axis : axes_) {
    count_ *= axis.size;
    if (axis.size == 1) continue;
    if (kept > 0 && continues(axes_[kept - 1], axis)) {
      axes_[kept - 1] = {axes_[kept - 1].size * axis.size, axis.strides};
    } else {
      axes_[kept++] = axis;
    }
  }
  axes_.resize(kept);
  if (kept == 0) axes_.push_back({1, {1, 1, 1}});
}

Rows::Rows(const Shape& shape, const std::vector<Shape>& strides) : Rows(axes_of(shape, strides)) {}

void Rows::for_each(Visitor visitor, int64_t grain) const {
  if (axes_.size() == 1 && count_ > 0 && count_ <= grain) return visitor(0, {}, count_);
  ThreadPool::shared().for_ranges(count_, grain,
                                  [&](int64_t begin, int64_t end) { walk(begin, end, visitor); });
}

void Rows::walk(int64_t begin, int64_t end, Visitor visitor) const {
  Shape index(axes_.size());
  Offsets offsets{};
  const auto move = [&](size_t axis, int64_t distance) {
    index[axis] += distance;
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += distance * axes_[axis].strides[i];
  };
  const size_t last = axes_.size() - 1;
  for (int64_t axis = std::ssize(axes_) - 1, rest = begin; rest > 0; --axis) {
    move(axis, rest % axes_[axis].size);
    rest /= axes_[axis].size;
  }
  while (begin < end) {
    const int64_t count = std::min(end - begin, axes_[last].size - index[last]);
    visitor(begin, offsets, count);
    begin += count;
    move(last, count);
    for (size_t axis = last; axis > 0 && index[axis] == axes_[axis].size; --axis) {
      move(axis, -index[axis]);
      move(axis - 1, 1);
    }
  }
}

}  // namespace conrod::reference
