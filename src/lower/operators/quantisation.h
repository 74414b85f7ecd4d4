// The arithmetic of levels, for the quantised forms of other families' operators.
#pragma once

#include "lower/call.h"

namespace conrod::lower {

/// Gives Float32. A zero point may be null, here and below.
Expr dequantised(Expr x, Expr scale, Expr zero);

/// The UInt8 levels, the scale and the zero point that cover the range of `x`.
Exprs quantise_by_range(Expr x);

/// The Float32 product of two tensors of levels.
Expr dequantised_product(Expr a, Expr a_scale, Expr a_zero, Expr b, Expr b_scale, Expr b_zero);

}  // namespace conrod::lower
