#include "lower/operators/product.h"

#include <cmath>

#include "lower/registry.h"
#include "lower/sequence.h"

namespace conrod::lower {

Expr matrix_product(Expr a, Expr b) {
  Expr y = matmul(a.rank() == 1 ? unsqueeze(a, 0) : a, b.rank() == 1 ? unsqueeze(b, 1) : b);
  if (a.rank() == 1) y = squeeze(y, y.rank() - 2);
  return b.rank() == 1 ? squeeze(y, y.rank() - 1) : y;
}

Expr gemm_operand(Call& call, int i, const char* transposed) {
  const Expr x = call.input(i);
  return call.flag(transposed) && x.rank() > 1 ? transpose_matrix(x) : x;
}

Expr general_product(Call& call) {
  const Expr product =
      matrix_product(gemm_operand(call, 0, "transA"), gemm_operand(call, 1, "transB"));
  const Expr y = scaled(product, call.real("alpha", 1));
  const float beta = call.real("beta", 1);
  return call.has(2) && beta != 0 ? y + scaled(call.input(2), beta) : y;
}

namespace {

Exprs matmul_node(Call& call) { return {matrix_product(call.input(0), call.input(1))}; }
Exprs einsum_node(Call& call) { return {einsum(call.text("equation"), call.inputs())}; }
Exprs gemm(Call& call) { return {general_product(call)}; }

/// Multiplies every row by every group, which costs less than copying a matrix for each row.
Exprs grouped_matmul(Call& call) {
  const Expr groups = call.input(2);
  expect_rank(call.input(0), 2, "the input");
  expect_rank(groups, 2, "the indices");
  const Expr all = move_axis(matmul(call.input(0), gemm_operand(call, 1, "transB")), 0, 1);
  const Expr y = all.apply(op::GatherNd{1}, {unsqueeze(groups, 2)});
  return {call.has(3) ? y + gather(call.input(3), 0, groups) : y};
}

/// By Gaussian elimination, which overwrites the matrix.
double determinant(double* matrix, int64_t n) {
  const auto row = [&](int64_t i) { return std::span(matrix + i * n, n); };
  double result = 1;
  for (int64_t k = 0; k < n && result != 0; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k])) pivot = i;
    }
    if (pivot != k) std::ranges::swap_ranges(row(k), row(pivot));
    result *= pivot != k ? -row(k)[k] : row(k)[k];
    for (int64_t i = k + 1; i < n; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k; j < n; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return result;
}

Exprs det(Call& call) {
  const Expr x = call.input(0);
  const Dims batch = dims_of(x, 0, x.rank() - 2);
  call.builder().require(x.dim(-2), Relation::Equal, x.dim(-1),
                         "the matrix is {} by {}, not square");
  const auto work = [](const Data& inputs, const ir::Binding&) -> Data {
    const Tensor matrices = as_tensor(inputs[0]).clone();
    const Shape& shape = matrices.shape();
    const Tensor results(DType::Float64, Shape(shape.begin(), shape.end() - 2));
    const int64_t n = shape.back();
    for (int64_t i = 0; i < results.count(); ++i) {
      results.data<double>()[i] = determinant(matrices.data<double>() + i * n * n, n);
    }
    return {results};
  };
  const Exprs y =
      host(call.builder(), "Det", {cast(x, DType::Float64)}, {{DType::Float64, batch}}, work);
  return {cast(y[0], x.dtype())};
}

}  // namespace

Operators product_operators() {
  return {
      {"Det", det, "On the host"},
      {"Einsum", einsum_node},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul, "Multiplies by every group"},
      {"MatMul", matmul_node},
  };
}

}  // namespace conrod::lower
