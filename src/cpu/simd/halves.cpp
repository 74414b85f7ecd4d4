// Products of BFloat16, in assembly since the file is also compiled for processors that lack them.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/halves.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3

struct Halves : Floats {
  static HWY_INLINE Vec multiply_add(Vec x, Vec w, Vec sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
    return sum;
  }
};

void narrow(const float* in, int64_t pitch, int64_t rows, int64_t words, float* out) {
  if (pitch == 2 * words) words *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row, in += pitch, out += words) {
    for_vectors(words, [&](int64_t at, int64_t lanes) HWY_ATTR {
      const Vec low = load(in + 2 * at, 2 * lanes);
      const Vec high = 2 * lanes > kLanes ? load(in + 2 * at + kLanes, 2 * lanes - kLanes) : zero();
      Vec both;
      asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(low.raw), "v"(high.raw));
      store(both, out + at, lanes);
    });
  }
}

constexpr HalfKernels kTable = {{kLanes, kPanelVectors, multiply<Halves>}, narrow};
#else
constexpr HalfKernels kTable = {};
#endif

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const HalfKernels* half_kernels(Isa isa) {
  const HalfKernels* table = CONROD_TABLE_FOR(isa, kTable);
  return table != nullptr && table->narrow != nullptr ? table : nullptr;
}
}  // namespace conrod::cpu::simd
#endif
