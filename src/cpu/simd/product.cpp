// Products of floats.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

void multiply_column(const Product& product) {
  constexpr int kRows = 8;
  for (int64_t row = 0; row < product.row_count; row += kRows) {
    const int64_t rows = std::min<int64_t>(kRows, product.row_count - row);
    const float* in[kRows];
    Vec sums[kRows];
    CONROD_UNROLL
    for (int r = 0; r < kRows; ++r) {
      in[r] = product.rows[row + std::min<int64_t>(r, rows - 1)] + product.shift;
      sums[r] = zero();
    }
    for_vectors(product.depth, [&](int64_t k, int64_t lanes) HWY_ATTR {
      const Vec weights = load(product.weights + k, lanes);
      const int64_t offset = product.offsets[k];
      CONROD_UNROLL
      for (int r = 0; r < kRows; ++r)
        sums[r] = hn::MulAdd(load(in[r] + offset, lanes), weights, sums[r]);
    });
    CONROD_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if (r < rows) drain(hn::SumOfLanes(kTag, sums[r]), product.sink, row + r, 0, 1);
    }
  }
}

constexpr ProductKernels kTable = {kLanes, kPanelVectors, multiply<Floats>};
constexpr ProductKernels kDots = {1, 1, multiply_column, false, kLanes};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const ProductKernels* product_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
const ProductKernels* dot_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kDots); }
}  // namespace conrod::cpu::simd
#endif
