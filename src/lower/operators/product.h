#pragma once

#include <string>

#include "lower/expr.h"

namespace conrod::lower {

/// numpy's matmul, in which either operand may be a vector.
Expr matrix_product(Expr a, Expr b);

Expr einsum(std::string equation, const Exprs& operands);

}  // namespace conrod::lower
