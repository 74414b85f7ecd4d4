#pragma once

#include <string>

#include "lower/call.h"

namespace conrod::lower {

/// numpy's matmul, in which either operand may be a vector.
Expr matrix_product(Expr a, Expr b);

/// Input `i`, transposed if the attribute says so.
Expr gemm_operand(Call& call, int i, const char* transposed);

/// Gemm's work.
Expr general_product(Call& call);

Expr einsum(std::string equation, const Exprs& operands);

}  // namespace conrod::lower
