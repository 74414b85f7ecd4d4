// Depthwise convolution and pooling, with the channels along the vectors.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/window.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

/// The output pixels whose sums stay in registers.
constexpr int kPixels = 7;

/// Adds one input row's share to `sums`. The windows start at input pixel `first`.
using AddRow = void (*)(const DepthwiseRow& row, const float* in, const float* weights,
                        int64_t first, int64_t lanes, Vec (&sums)[kPixels]);

/// Loads each input once, for all the windows that hold it.
template <int Size, int Stride>
HWY_INLINE void add_sliding(const DepthwiseRow& row, const float* in, const float* weights,
                            int64_t first, int64_t lanes, Vec (&sums)[kPixels]) {
  Vec taps[Size];
  CONROD_UNROLL
  for (int tap = 0; tap < Size; ++tap) taps[tap] = load(weights + tap * kLanes);
  const int64_t step = row.width.step;
  const int64_t left = row.width.count - first;
  in += first * step;
  CONROD_UNROLL
  for (int at = 0; at < (kPixels - 1) * Stride + Size; ++at, in += step) {
    if (at < Size - 1 && first + at < 0) continue;
    if (at >= left) return;
    const Vec x = load(in, lanes);
    CONROD_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const int tap = at - pixel * Stride;
      if (tap >= 0 && tap < Size) sums[pixel] = hn::MulAdd(x, taps[tap], sums[pixel]);
    }
  }
}

HWY_INLINE void add_any(const DepthwiseRow& row, const float* in, const float* weights,
                        int64_t first, int64_t lanes, Vec (&sums)[kPixels]) {
  for (int64_t tap = 0; tap < row.size; ++tap) {
    const Vec weight = load(weights + tap * kLanes);
    CONROD_UNROLL
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const int64_t at = first + pixel * row.stride + tap * row.dilation;
      if (at < 0 || at >= row.width.count) continue;
      sums[pixel] = hn::MulAdd(load(in + at * row.width.step, lanes), weight, sums[pixel]);
    }
  }
}

template <AddRow Add>
HWY_INLINE void depthwise_tile(const DepthwiseRow& row, int64_t pixel, int64_t channel,
                               int64_t lanes) {
  const Sink& sink = row.sink;
  const Vec bias = sink.bias != nullptr ? load(sink.bias + channel, lanes) : zero();
  Vec sums[kPixels];
  CONROD_UNROLL
  for (Vec& sum : sums) sum = bias;
  const float* weights = row.weights + channel / kLanes * row.weights_vector_step;
  for (int64_t d = 0; d < row.depth.count; ++d) {
    for (int64_t h = 0; h < row.height.count; ++h) {
      Add(row, row.in + d * row.depth.step + h * row.height.step + channel,
          weights + d * row.weights_depth_step + h * row.size * kLanes,
          pixel * row.stride - row.pad, lanes, sums);
    }
  }
  Sink rest = sink;
  rest.bias = nullptr;
  const int64_t pixels = row.pixels - pixel;
  CONROD_UNROLL
  for (int p = 0; p < kPixels; ++p) {
    if (p < pixels) drain(sums[p], rest, pixel + p, channel, lanes);
  }
}

template <AddRow Add>
HWY_NOINLINE void depthwise_row(const DepthwiseRow& row) {
  const int64_t whole = row.channels / kLanes * kLanes;
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kPixels) {
    for (int64_t channel = 0; channel < whole; channel += kLanes) {
      depthwise_tile<Add>(row, pixel, channel, kLanes);
    }
    if (whole < row.channels) depthwise_tile<Add>(row, pixel, whole, row.channels - whole);
  }
}

void depthwise(const DepthwiseRow& row) {
  const auto is = [&](int size, int stride) {
    return row.size == size && row.stride == stride && row.dilation == 1 && row.pad < size;
  };
  if (is(3, 1)) return depthwise_row<add_sliding<3, 1>>(row);
  if (is(3, 2)) return depthwise_row<add_sliding<3, 2>>(row);
  if (is(5, 1)) return depthwise_row<add_sliding<5, 1>>(row);
  if (is(5, 2)) return depthwise_row<add_sliding<5, 2>>(row);
  if (is(7, 1)) return depthwise_row<add_sliding<7, 1>>(row);
  depthwise_row<add_any>(row);
}

template <Fold Kind, int Vectors>
HWY_INLINE void fold_vectors(const FoldRows& rows, const float* in, float* out, int64_t lanes) {
  constexpr int64_t kRun = 256;  // long sums keep their digits if they are added up in runs
  Vec totals[Vectors];
  CONROD_UNROLL
  for (Vec& total : totals) total = identity<Kind>();
  for (int64_t outer = 0; outer < rows.outer.count; ++outer) {
    const float* row = in + outer * rows.outer.step;
    for (int64_t left = rows.inner.count; left > 0; left -= kRun) {
      Vec runs[Vectors];
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) runs[v] = load(row + v * kLanes, lanes);
      row += rows.inner.step;
      for (int64_t i = std::min(left, kRun); i > 1; --i, row += rows.inner.step) {
        CONROD_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          runs[v] = combine<Kind>(runs[v], load(row + v * kLanes, lanes));
        }
      }
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) totals[v] = combine<Kind>(totals[v], runs[v]);
    }
  }
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) store(totals[v] * splat(rows.scale), out + v * kLanes, lanes);
}

template <Fold Kind>
HWY_NOINLINE void fold_pixels(const FoldRows& rows) {
  for (int64_t pixel = 0; pixel < rows.pixels.count; ++pixel) {
    const float* in = rows.in + pixel * rows.pixels.step;
    float* out = rows.out + pixel * rows.out_pitch;
    int64_t channel = 0;
    for (; channel + 4 * kLanes <= rows.channels; channel += 4 * kLanes) {
      fold_vectors<Kind, 4>(rows, in + channel, out + channel, kLanes);
    }
    for (; channel + 2 * kLanes <= rows.channels; channel += 2 * kLanes) {
      fold_vectors<Kind, 2>(rows, in + channel, out + channel, kLanes);
    }
    for (; channel < rows.channels; channel += kLanes) {
      fold_vectors<Kind, 1>(rows, in + channel, out + channel, rows.channels - channel);
    }
  }
}

void fold_rows(const FoldRows& rows) {
  switch (rows.fold) {
    case Fold::Sum: return fold_pixels<Fold::Sum>(rows);
    case Fold::Product: return fold_pixels<Fold::Product>(rows);
    case Fold::Min: return fold_pixels<Fold::Min>(rows);
    case Fold::Max: return fold_pixels<Fold::Max>(rows);
  }
}

constexpr WindowKernels kTable = {depthwise, fold_rows};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const WindowKernels* window_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
