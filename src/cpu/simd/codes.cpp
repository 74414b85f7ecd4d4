// Weights that stay quantised, and become floats as they are multiplied.
#include "cpu/simd/targets.h"
#include "ir/ops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/codes.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kWordBits = 32;
/// A block starts with a row of scales and a row of zeros.
constexpr int kHeaderRows = ir::op::CodedMatMul::kHeaderWords;

/// Code number `place` of each word.
template <int Bits>
HWY_INLINE Vec code_at(Vec words, int place) {
  const auto shifted =
      hn::ShiftRightSame(hn::BitCast(hn::RebindToUnsigned<Tag>(), words), place * Bits);
  return hn::ConvertTo(kTag, hn::BitCast(WordTag(), shifted) & hn::Set(WordTag(), (1 << Bits) - 1));
}

/// The processor's own prefetching stops at each page.
template <int Vectors>
HWY_INLINE void fetch_ahead(const float* words) {
  constexpr int kAhead = 1024;
  fetch_row<Vectors>(words + kAhead);
}

template <int Bits>
void decode(const CodedPanel& panel, int64_t first, int64_t count, float* out) {
  constexpr int kPerWord = kWordBits / Bits;
  const int64_t pitch = (panel.columns + kLanes - 1) & -kLanes;
  const int64_t block_rows = kHeaderRows + panel.block / kPerWord;
  const float* header = panel.words + first / panel.block * block_rows * pitch;
  int64_t row = kHeaderRows + first % panel.block / kPerWord;
  for (; count > 0; count -= kPerWord, out += kPerWord * pitch) {
    for (int64_t column = 0; column < pitch; column += kLanes) {
      const Vec scale = load(header + column);
      const Vec centre = load(header + pitch + column);
      const Vec words = load(header + row * pitch + column);
      fetch_ahead<1>(header + row * pitch + column);
      CONROD_UNROLL
      for (int place = 0; place < kPerWord; ++place) {
        store((code_at<Bits>(words, place) - centre) * scale, out + place * pitch + column);
      }
    }
    if (++row == block_rows) {
      header += block_rows * pitch;
      row = kHeaderRows;
    }
  }
}

/// It scales each block's sums, which are fewer than its weights.
template <int Bits, int Rows, int Vectors = kPanelVectors>
void multiply_codes(const CodedPanel& panel, const float* const* rows, int64_t depth,
                    const Sink& sink) {
  if constexpr (Vectors > 1) {
    if (panel.columns <= (Vectors - 1) * kLanes)
      return multiply_codes<Bits, Rows, Vectors - 1>(panel, rows, depth, sink);
  }
  constexpr int kPerWord = kWordBits / Bits;
  constexpr int kPitch = Vectors * kLanes;
  constexpr int kSums = Rows * Vectors;
  Vec sums[kSums];
  Vec totals[kSums];
  CONROD_UNROLL
  for (int i = 0; i < kSums; ++i) sums[i] = totals[i] = zero();
  const float* words = panel.words;
  for (int64_t k = 0; k < depth;) {
    const float* const header = std::exchange(words, words + kHeaderRows * kPitch);
    fetch_ahead<kHeaderRows * Vectors>(header);
    const auto add = [&](int place) HWY_ATTR {
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vec code = code_at<Bits>(load(words + v * kLanes), place);
        const Vec level = code - load(header + kPitch + v * kLanes);
        CONROD_UNROLL
        for (int r = 0; r < Rows; ++r) {
          Vec& sum = sums[r * Vectors + v];
          sum = hn::MulAdd(splat(rows[r][k]), level, sum);
        }
      }
    };
    const int64_t end = std::min(depth, k + panel.block);
    for (; end - k >= kPerWord; words += kPitch) {
      fetch_ahead<Vectors>(words);
      CONROD_UNROLL
      for (int place = 0; place < kPerWord; ++place, ++k) add(place);
    }
    for (int place = 0; k < end; ++place, ++k) add(place);
    CONROD_UNROLL
    for (int i = 0; i < kSums; ++i) {
      totals[i] = hn::MulAdd(sums[i], load(header + i % Vectors * kLanes), totals[i]);
      sums[i] = zero();
    }
  }
  CONROD_UNROLL
  for (int i = 0; i < kSums; ++i) {
    const int column = i % Vectors * kLanes;
    drain(totals[i], sink, i / Vectors, column, panel.columns - column);
  }
}

template <int Bits>
constexpr CodeKernels kKernels = {decode<Bits>, {multiply_codes<Bits, 1>, multiply_codes<Bits, 2>}};
constexpr CodeKernelsByBits kTable = {kKernels<4>, kKernels<8>};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const CodeKernelsByBits* code_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
