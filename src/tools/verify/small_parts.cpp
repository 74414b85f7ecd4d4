#include "tools/verify/small_parts.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace conrod::tools {
namespace {

/// Rounding gives neighbours errors of one size, so a value that is merely on the small side must
/// not be held to its own. Only a gap shows that a part is another quantity.
constexpr double kLeastGap = 16;
/// Among values of one kind, k lie below a gap of g by a chance of 1 in g^k.
constexpr double kLeastOdds = 1e4;

/// Some of the values, and their errors.
struct Part {
  double peak = 0;
  double largest_error = 0;
  double squares = 0;
  double error_squares = 0;
  int64_t nonzeros = 0;

  static Part of(double actual, double expected) {
    if (!std::isfinite(expected)) return {};
    const double error = std::abs(actual - expected);
    return {std::abs(expected), error, expected * expected, error * error, expected != 0 ? 1 : 0};
  }

  void add(const Part& other) {
    peak = std::max(peak, other.peak);
    largest_error = std::max(largest_error, other.largest_error);
    squares += other.squares;
    error_squares += other.error_squares;
    nonzeros += other.nonzeros;
  }

  /// Scores that are all near 0 have few right digits, and need none.
  double unit() const { return std::max(peak, 1.0); }
  double error() const {
    const double euclidean = squares > 0 ? std::sqrt(error_squares / squares) * peak : 0;
    return std::max(largest_error, euclidean) / unit();
  }
};

/// Slices of a tensor, sorted by the power of two that their peaks reach.
class Octaves {
 public:
  /// The slices lie in `rows` that may all be alike.
  explicit Octaves(int64_t rows) : rows_(rows) {}

  void add(const Part& slice) {
    const auto power = static_cast<size_t>(std::ilogb(slice.unit()));
    if (power >= octaves_.size()) octaves_.resize(power + 1);
    octaves_[power].add({slice, slice.peak, 1, slice.nonzeros > 0 ? 1 : 0});
    ++slices_;
  }

  double error_below_gaps() const {
    double error = 0;
    Slices below;
    for (const Slices& octave : octaves_) {
      if (octave.count == 0) continue;
      if (below.count > 0 && stands_apart(below, octave.lowest_peak / below.values.unit()))
        error = std::max(error, below.values.error());
      below.add(octave);
    }
    return error;
  }

 private:
  struct Slices {
    Part values;
    double lowest_peak = INFINITY;
    int64_t count = 0;
    int64_t nonzero = 0;

    void add(const Slices& other) {
      values.add(other.values);
      lowest_peak = std::min(lowest_peak, other.lowest_peak);
      count += other.count;
      nonzero += other.nonzero;
    }
  };

  bool stands_apart(const Slices& below, double gap) const {
    // One class of a thousand may be near 0 by chance, and then is so in every row of a batch.
    const bool are_few = below.count * 8 < slices_;
    const int64_t witnesses =
        std::max<int64_t>(are_few ? below.nonzero / rows_ : below.values.nonzeros, 1);
    return gap >= kLeastGap && std::pow(gap, static_cast<double>(witnesses)) >= kLeastOdds;
  }

  int64_t rows_;
  std::vector<Slices> octaves_;
  int64_t slices_ = 0;
};

template <class T>
double error_below_gaps(const Tensor& actual, const Tensor& expected) {
  const auto element = [a = actual.data<T>(), b = expected.data<T>()](int64_t i) {
    return Part::of(a[i], b[i]);
  };
  const int64_t count = expected.count();
  // A mask may lie anywhere, so each element is a slice too.
  Octaves elements(expected.rank() > 0 ? count / expected.shape().back() : 1);
  for (int64_t i = 0; i < count; ++i) elements.add(element(i));
  double error = elements.error_below_gaps();

  const Shape strides = dense_strides(expected.shape());
  for (int axis = 0; axis < expected.rank(); ++axis) {
    const int64_t length = expected.shape()[axis];
    if (length == 1 || length == count) continue;
    std::vector<Part> slices(length);
    for (int64_t i = 0; i < count;) {
      for (Part& slice : slices) {
        for (const int64_t end = i + strides[axis]; i < end; ++i) slice.add(element(i));
      }
    }
    Octaves along_axis(1);
    for (const Part& slice : slices) along_axis.add(slice);
    error = std::max(error, along_axis.error_below_gaps());
  }
  return error;
}

}  // namespace

double error_of_small_parts(const Tensor& actual, const Tensor& expected) {
  const auto measure = [&]<class T>(T gap) {
    const auto is_large = [&](T x) { return std::abs(x) >= gap; };
    return std::ranges::any_of(expected.values<T>(), is_large)
               ? error_below_gaps<T>(actual, expected)
               : 0;
  };
  return expected.dtype() == DType::Float64 ? measure(kLeastGap)
                                            : measure(static_cast<float>(kLeastGap));
}

}  // namespace conrod::tools
