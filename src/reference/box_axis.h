#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ir/ops.h"

namespace conrod::reference {

/// A place between two pixels of an axis. Both weights are zero outside the picture.
template <class T>
struct Sample {
  std::array<int64_t, 2> pixels;
  std::array<T, 2> weights;
};

/// Where each bin of a `RoiAlign` samples one axis of a box, in a picture that is not empty.
template <class T>
class BoxAxis {
 public:
  BoxAxis(const ir::op::RoiAlign& op, T from, T to, int64_t bins, int64_t size) : size_(size) {
    constexpr T kMostSamples = 1 << 20;
    const T shift = op.half_pixel ? 0.5 : 0;
    start_ = from * op.scale - shift;
    const T length = to * op.scale - shift - start_;
    bin_ = (op.half_pixel ? length : std::max(length, T{1})) / bins;
    const T samples = op.sampling_ratio > 0 ? op.sampling_ratio : std::ceil(bin_);
    CONROD_CHECK(!(samples > kMostSamples), "a box from {} to {} is too large to sample", from, to);
    samples_ = samples > 0 ? static_cast<int64_t>(samples) : 0;
  }

  /// In each bin.
  int64_t samples() const { return samples_; }

  Sample<T> sample(int64_t bin, int64_t number) const {
    const T place = start_ + bin * bin_ + (number + T{0.5}) * bin_ / samples_;
    if (!(place >= -1 && place <= size_)) return {};
    const T inside = std::clamp<T>(place, 0, size_ - 1);
    // A float may round the last pixel of a long axis up.
    const int64_t low = std::min(static_cast<int64_t>(inside), size_ - 1);
    return {{low, std::min(low + 1, size_ - 1)}, {1 - (inside - low), inside - low}};
  }

 private:
  int64_t size_;
  T start_;
  T bin_;
  int64_t samples_;
};

inline void check_image(int64_t image, int64_t batch) {
  CONROD_CHECK(image >= 0 && image < batch, "image index {} is out of range for a batch of {}",
               image, batch);
}

}  // namespace conrod::reference
