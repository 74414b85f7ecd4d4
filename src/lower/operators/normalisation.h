#pragma once

#include "lower/expr.h"

namespace conrod::lower {

struct Moments {
  Expr mean;
  /// Divided by the number of elements.
  Expr variance;
};
/// At least in Float32, with `axes` kept. Without `centre`, the mean is taken as 0.
Moments moments(Expr x, const Axes& axes, bool centre = true);

/// 1 / sqrt(variance + epsilon).
Expr inverse_deviation(Expr variance, float epsilon);

/// `scale` and `bias` have one value for each channel.
Expr instance_norm(Expr x, Expr scale, Expr bias, float epsilon);

}  // namespace conrod::lower
