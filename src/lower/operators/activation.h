// The activations that other operators, such as the recurrent ones, can also apply.
#pragma once

#include "lower/expr.h"

namespace conrod::lower {

Expr leaky_relu(Expr x, Operand slope);
Expr thresholded_relu(Expr x, double threshold);
Expr hard_sigmoid(Expr x, double slope, double offset);
Expr elu(Expr x, double alpha);
Expr softsign(Expr x);
/// x * sigmoid(alpha * x).
Expr swish(Expr x, double alpha = 1);

}  // namespace conrod::lower
