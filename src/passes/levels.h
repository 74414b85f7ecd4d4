// Finds the bytes behind values that were dequantised.
#pragma once

#include <optional>

#include "passes/match.h"

namespace conrod::passes {

/// A longer sum of products of bytes could overflow.
inline constexpr int64_t kLongestSum = 1 << 16;

/// Whether it is a Cast of UInt8 or Int8 to Float32 or Int32.
bool is_widened_byte(Value value);

/// A value that is `(bytes - zero point) * scales`, seen through some views.
class Levels {
 public:
  static std::optional<Levels> behind(Value value);

  /// As UInt8, in the value's shape.
  Value bytes(Rewriter& b) const;
  /// The level of `bytes` that stands for 0, as an Int32 scalar.
  Value zero(Rewriter& b) const;
  /// A Float32 scalar.
  Value scale(Rewriter& b) const;

 private:
  bool take(Value map);

  Value source_;
  /// The outermost first.
  Values views_;
  Values scales_;
  double constant_zero_ = 0;
  Value computed_zero_;
};

/// Weights as Int8 multiples of one step for each row.
struct WeightLevels {
  Tensor levels;
  /// Float32 and Int32, with an element for each row.
  Tensor steps;
  Tensor sums;
};
/// `rows` is a Float32, Int32 or Int8 tensor whose first axis counts the rows. Constants are folded
/// as a model is read, so the steps of quantised weights have to be found again from their values.
std::optional<WeightLevels> weight_levels(const Tensor& rows);

/// For a Cast from Int8 levels that were only just made: the same by way of UInt8 levels.
Value through_unsigned_levels(Rewriter& b, Value value);

}  // namespace conrod::passes
