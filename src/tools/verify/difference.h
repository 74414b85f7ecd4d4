// How far a result is from what was expected.
#pragma once

#include <string>

#include "base/tensor.h"

namespace conrod::tools {

struct Difference {
  /// For floats, the larger of |actual - expected| / |expected| in the Euclidean and in the maximum
  /// norm, of the whole or of a part that is far smaller than the rest. For other types, the share
  /// of elements that differ; bytes take the smaller of the two measures. Infinite if the two
  /// cannot be compared, or if a NaN or an infinity is not in both.
  double error = 0;
  /// Why the error is infinite.
  std::string mismatch;
};

/// Host tensors, whose numeric types may differ.
Difference difference(const Tensor& actual, const Tensor& expected);
Difference difference(const Datum& actual, const Datum& expected);

/// The largest error of any pair.
double largest_error(const Data& actual, const Data& expected);

/// The largest finite magnitude among floats.
double peak_of(const Tensor& tensor);

}  // namespace conrod::tools
