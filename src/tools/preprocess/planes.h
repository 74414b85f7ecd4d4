// Measuring how alike two tensors of pictures are, whatever their layouts, sizes and scales.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "base/tensor.h"

namespace conrod::tools {

/// A view of floats as [frames, channels, height, width]. The frames are those of the first clip,
/// or else the pictures of the batch.
struct Planes {
  enum Axis : uint8_t { kFrames, kChannels, kRows, kColumns };

  /// `layout` has a letter for each axis of `shape`.
  Planes(const float* first, const Shape& shape, std::string_view layout);

  float at(int64_t frame, int64_t channel, int64_t y, int64_t x) const {
    return data[frame * steps[0] + channel * steps[1] + y * steps[2] + x * steps[3]];
  }
  Planes part(Axis axis, int64_t start, int64_t count) const;
  Planes flipped(Axis axis) const;
  Planes transposed() const;

  const float* data;
  std::array<int64_t, 4> sizes;
  std::array<int64_t, 4> steps;
};

/// The rows or columns of one flat colour before and after the picture.
struct Margins {
  std::array<int64_t, 2> before;
  std::array<int64_t, 2> after;

  Planes inside(const Planes& planes) const;
};
Margins margins_of(const Planes& planes);

/// A stretch of an axis, in shares of its length.
struct Stretch {
  double start = 0;
  double end = 1;
};
using Region = std::array<Stretch, 2>;
using Thumbnail = std::vector<double>;

/// One frame's running sums, which give the mean of any rectangle at once.
class Summed {
 public:
  Summed(const Planes& planes, int64_t frame, int64_t channel);
  /// Of all the channels, each at the same contrast, so that their order and scale do not matter.
  Summed(const Planes& planes, int64_t frame);

  /// The means of a grid of `cells` by `cells` over `region`.
  Thumbnail thumbnail(const Region& region, int64_t cells) const;

 private:
  void add(const Planes& planes, int64_t frame, int64_t channel, double weight);
  double sum_to(double y, double x) const;

  int64_t height_;
  int64_t width_;
  std::vector<double> sums_;
};

struct Spread {
  double mean;
  double deviation;
};
Spread spread_of(std::span<const double> values);

/// 1 minus the correlation: 0 if one is the other scaled and shifted, and about 1 if unrelated.
double mismatch(std::span<const double> a, std::span<const double> b);

}  // namespace conrod::tools
