#include "lower/operators/product.h"

#include "lower/registry.h"

namespace conrod::lower {

Expr matrix_product(Expr a, Expr b) {
  Expr y = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) y = squeeze(y, y.rank() - 2);
  return b.rank() == 1 ? squeeze(y, y.rank() - 1) : y;
}

namespace {

Exprs matmul_node(Call& call) { return {matrix_product(call.input(0), call.input(1))}; }
Exprs einsum_node(Call& call) { return {einsum(call.text("equation"), call.inputs())}; }

Expr operand(Call& call, int i, const char* transposed) {
  return call.flag(transposed) ? transpose_matrix(call.input(i)) : call.input(i);
}

Exprs gemm(Call& call) {
  const Expr y =
      scaled(matmul(operand(call, 0, "transA"), operand(call, 1, "transB")), call.real("alpha", 1));
  const float beta = call.real("beta", 1);
  return {call.has(2) && beta != 0 ? y + scaled(call.input(2), beta) : y};
}

}  // namespace

Operators product_operators() {
  return {
      {"Einsum", einsum_node},
      {"Gemm", gemm},
      {"MatMul", matmul_node},
  };
}

}  // namespace conrod::lower
