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

void narrow(const Narrowing& given) {
  auto [in, in_pitch, rows, count, out, out_pitch, words] = given;
  if (in_pitch == count && count == 2 * words && out_pitch == words) {
    words *= std::exchange(rows, 1);
    count = 2 * words;
  }
  for (int64_t row = 0; row < rows; ++row, in += in_pitch, out += out_pitch) {
    int64_t at = 0;
    for (; 2 * (at + kLanes) <= count; at += kLanes) {
      store(rounded(load(in + 2 * at), load(in + 2 * at + kLanes)), out + at);
    }
    for (; at < words; at += kLanes) {
      const int64_t left = count - 2 * at;
      const Vec low = left > 0 ? load(in + 2 * at, left) : zero();
      const Vec high = left > kLanes ? load(in + 2 * at + kLanes, left - kLanes) : zero();
      store(rounded(low, high), out + at, words - at);
    }
  }
}

HWY_INLINE Vec load_line(const float* line, int64_t step, int64_t at, int64_t lanes) {
  if (line == nullptr) return zero();
  if (step == 1) return load(line + at, lanes);
  float gathered[kLanes] = {};
  for (int64_t i = 0; i < lanes; ++i) gathered[i] = line[(at + i) * step];
  return load(gathered);
}

/// Stores to every other float, as the pixels of a colour picture need.
HWY_INLINE void store_spaced(Vec words, float* to) {
  constexpr __mmask16 kEven = 0x5555;
  const __m512i all = _mm512_castps_si512(words.raw);
  _mm512_mask_storeu_epi32(to, kEven, _mm512_cvtepu32_epi64(_mm512_castsi512_si256(all)));
  _mm512_mask_storeu_epi32(to + kLanes, kEven,
                           _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(all, 1)));
}

void pair(const Pairing& given) {
  const Pairing work = given;
  const hn::Vec<WordTag> lane = hn::Iota(WordTag(), 0);
  const hn::Vec<WordTag> interleaving = lane + hn::ShiftLeft<16>(lane + hn::Set(WordTag(), kLanes));
  for_vectors(work.count, [&](int64_t at, int64_t lanes) HWY_ATTR {
    const Vec halves = rounded(load_line(work.even, work.in_step, at, lanes),
                               load_line(work.odd, work.in_step, at, lanes));
    const Vec words = {_mm512_castsi512_ps(
        _mm512_permutexvar_epi16(interleaving.raw, _mm512_castps_si512(halves.raw)))};
    if (work.out_step == 1) return store(words, work.out + at, lanes);
    if (work.out_step == 2 && lanes == kLanes) return store_spaced(words, work.out + 2 * at);
    float spilled[kLanes];
    store(words, spilled);
    for (int64_t i = 0; i < lanes; ++i) work.out[(at + i) * work.out_step] = spilled[i];
  });
}

constexpr HalfKernels kTable = {{kLanes, kPanelVectors, multiply<Halves>}, narrow, pair};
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
