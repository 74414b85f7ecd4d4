#include "cpu/geometry.h"

#include <algorithm>

namespace conrod::cpu {

Slide::Taps Slide::taps_within(int64_t at, int64_t low, int64_t high) const {
  const auto taps_below = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(position - origin(at), 0);
    return std::min(size, dilation == 1 ? distance : ceil_div(distance, dilation));
  };
  const int64_t first = taps_below(low);
  return {first, taps_below(high) - first};
}

Geometry::Geometry(const Problem& problem, const ir::Window& window)
    : channels(problem.inputs[0].shape[1]),
      channel_step(channels == 1 ? 1 : problem.inputs[0].strides[1]) {
  const View& in = problem.inputs[0];
  axes[kBatch] = {.in = in.shape[0], .out = in.shape[0], .step = in.strides[0]};
  for (int i = 0; i < window.rank(); ++i) {
    axes[axes.size() - window.rank() + i] = {in.shape[2 + i],
                                             problem.output.shape[2 + i],
                                             window.size[i],
                                             window.stride[i],
                                             window.dilation[i],
                                             window.pad_before[i].evaluate(problem.binding),
                                             window.pad_after[i].evaluate(problem.binding),
                                             in.strides[2 + i]};
  }
}

int64_t Geometry::pixels(int first) const {
  int64_t count = 1;
  for (int axis = first; axis <= kWidth; ++axis) count *= axes[axis].out;
  return count;
}

std::array<int64_t, 3> Geometry::place_of(int64_t line) const {
  const int64_t frame = line / axes[kHeight].out;
  return {frame / axes[kDepth].out, frame % axes[kDepth].out, line % axes[kHeight].out};
}

Geometry merged(Geometry geometry) {
  Slide& width = geometry.axes[kWidth];
  for (int axis = kHeight; axis >= kBatch && width.is_pointwise(); --axis) {
    Slide& outer = geometry.axes[axis];
    if (!outer.is_pointwise() || (outer.in > 1 && outer.step != width.step * width.in)) break;
    width.in = width.out = width.in * outer.in;
    outer.in = outer.out = 1;
  }
  return geometry;
}

const ir::op::Conv& conv_of(const Problem& problem) {
  return *problem.group.anchored<ir::op::Conv>();
}

bool is_planar(const Problem& problem) {
  const plan::Operand& in = problem.group.inputs[0];
  return in.shape[1] != 1 && in.strides[1] != 1;
}

View as_filter(View weights) {
  const int absent = 5 - weights.rank();
  weights.shape.insert(weights.shape.begin() + 2, absent, 1);
  weights.strides.insert(weights.strides.begin() + 2, absent, 0);
  return weights;
}

}  // namespace conrod::cpu
