#pragma once

#include "lower/expr.h"

namespace conrod::lower {

/// A cast that takes numbers beyond an 8-bit float's range to the largest that it has.
Expr saturating_cast(Expr x, DType to);

/// Casts to or from strings, on the host.
Expr cast_strings(Expr x, DType to);
Expr equal_strings(Expr a, Expr b);

Expr bitcast(Expr x, DType to);

/// Splits each integer into `count` fields of `bits`, lowest first, along a new last axis.
Expr split_bits(Expr x, int bits, int count);

}  // namespace conrod::lower
