// Products of floats.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr ProductKernels kTable = {kLanes, kPanelVectors, multiply<Floats>};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const ProductKernels* product_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
