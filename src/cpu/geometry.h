#pragma once

#include <array>

#include "cpu/recipe.h"

namespace conrod::cpu {

/// How a window slides along one axis.
struct Slide {
  int64_t in = 1;
  int64_t out = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  int64_t pad_after = 0;
  /// The input's stride in memory.
  int64_t step = 0;

  /// The input position under the first tap of output `at`.
  int64_t origin(int64_t at) const { return at * stride - pad; }
  /// The input positions that `count` neighbouring outputs span.
  int64_t span(int64_t count) const { return (count - 1) * stride + (size - 1) * dilation + 1; }
  bool is_pointwise() const { return size == 1 && stride == 1 && in == out && pad == 0; }
  bool meets_padding() const { return pad > 0 || span(out) > in; }

  struct Taps {
    int64_t first;
    int64_t count;
  };
  /// The taps of output `at` that fall on the positions from `low` up to `high`.
  Taps taps_within(int64_t at, int64_t low, int64_t high) const;
  Taps taps(int64_t at) const { return taps_within(at, 0, in); }
  /// The offset in memory of one of them.
  int64_t offset(int64_t at, int64_t tap) const { return (origin(at) + tap * dilation) * step; }
};

constexpr int kBatch = 0;
constexpr int kDepth = 1;
constexpr int kHeight = 2;
constexpr int kWidth = 3;

/// A convolution or pooling as one over batch, depth, height and width. Absent axes have size 1.
struct Geometry {
  /// Whether `window` has few enough axes.
  static bool serves(const ir::Window& window) { return window.rank() <= 3; }
  Geometry(const Problem& problem, const ir::Window& window);

  /// The output positions in the axes from `first` on.
  int64_t pixels(int first = kBatch) const;
  /// The output's rows of pixels, and the batch, depth and height of one.
  int64_t lines() const { return pixels() / axes[kWidth].out; }
  std::array<int64_t, 3> place_of(int64_t line) const;

  std::array<Slide, 4> axes;
  int64_t channels;
  int64_t channel_step;
};

/// Whether threads should share a layer by its pixels, and not by its channels. All layers follow
/// this one rule, so that each thread mostly reads what it wrote itself.
inline bool shares_pixels(const Geometry& geometry, int threads) {
  constexpr int64_t kLeastPixels = 64;
  return geometry.pixels() >= kLeastPixels * threads;
}

/// Merges the axes that a window does not slide along into longer ones, which cut more evenly.
Geometry merged(Geometry geometry);

const ir::op::Conv& conv_of(const Problem& problem);
/// Whether each of the input's channels is an image of its own. It does not depend on the sizes.
bool is_planar(const Problem& problem);
/// A filter's view as [O, C / groups, depth, height, width].
View as_filter(View weights);

}  // namespace conrod::cpu
