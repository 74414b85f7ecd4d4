// Depthwise convolution, pooling and resampling, with the channels along the vectors.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/window.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr int kTilePixels = 8;

/// Serves any window, with the sums of a few output pixels in registers.
void depthwise_tile(const DepthwiseRow& row, int64_t first, int64_t channel) {
  const Lanes lanes(row.channels - channel);
  Vec sums[kTilePixels];
  CONROD_UNROLL
  for (Vec& sum : sums) sum = zero();
  const float* weights = row.weights + channel / kLanes * row.weights_vector_step;
  for (int64_t d = 0; d < row.depth.count; ++d) {
    for (int64_t h = 0; h < row.height.count; ++h) {
      const float* in = row.in + d * row.depth.step + h * row.height.step + channel;
      const float* taps = weights + (d * row.lines + row.top + h) * row.size * kLanes;
      for (int64_t tap = 0; tap < row.size; ++tap) {
        const Vec weight = load(taps + tap * kLanes);
        CONROD_UNROLL
        for (int pixel = 0; pixel < kTilePixels; ++pixel) {
          const int64_t at = (first + pixel) * row.stride + tap * row.dilation - row.pad;
          if (at < 0 || at >= row.width.count) continue;
          sums[pixel] = hn::MulAdd(lanes.load(in + at * row.width.step), weight, sums[pixel]);
        }
      }
    }
  }
  CONROD_UNROLL
  for (int pixel = 0; pixel < kTilePixels; ++pixel) {
    if (first + pixel >= row.pixels) break;
    drain(sums[pixel], row.sink, first + pixel, channel, row.channels - channel);
  }
}

/// Slides a square window along the row. Each input is loaded once, and added to the sums of all
/// the windows that hold it; the oldest of these is then complete.
template <int Size, int Stride, bool Whole>
HWY_NOINLINE void depthwise_slide(const DepthwiseRow& row, int64_t channel) {
  constexpr int kOpen = (Size + Stride - 1) / Stride;
  const Lanes lanes(row.channels - channel);
  const Sink sink = row.sink.at(0, channel);
  const Vec bias = sink.bias != nullptr ? lanes.load(sink.bias) : zero();
  const float* weights = row.weights + channel / kLanes * row.weights_vector_step;
  Vec taps[Size * Size];
  CONROD_UNROLL
  for (int tap = 0; tap < Size * Size; ++tap) taps[tap] = load(weights + tap * kLanes);
  Vec sums[kOpen];
  CONROD_UNROLL
  for (Vec& sum : sums) sum = bias;

  const Span width = row.width;
  const Span height = row.height;
  const int64_t top = Whole ? 0 : row.top;
  const int64_t pixels = row.pixels;
  const bool prefetches = row.prefetches;
  int64_t column = -row.pad;
  const float* in = row.in + channel + column * width.step - top * height.step;
  for (int64_t done = 1 - kOpen; done < pixels; ++done) {
    CONROD_UNROLL
    for (int phase = 0; phase < Stride; ++phase, ++column, in += width.step) {
      if (static_cast<uint64_t>(column) >= static_cast<uint64_t>(width.count)) continue;
      CONROD_UNROLL
      for (int line = 0; line < Size; ++line) {
        if (!Whole && static_cast<uint64_t>(line - top) >= static_cast<uint64_t>(height.count))
          continue;
        const Vec x = lanes.load(in + line * height.step);
        CONROD_UNROLL
        for (int age = 0; age * Stride + phase < Size; ++age) {
          sums[age] = hn::MulAdd(x, taps[line * Size + age * Stride + phase], sums[age]);
        }
      }
      if (!prefetches) continue;
      CONROD_UNROLL
      for (int line = Size; line < Size + Stride; ++line)
        __builtin_prefetch(in + line * height.step, 0, 2);
    }
    if (done >= 0) {
      Vec sum = sums[kOpen - 1];
      if (sink.addend != nullptr) sum += lanes.load(sink.addend + done * sink.addend_pitch);
      lanes.store(clamp(sum, sink.low, sink.high), sink.out + done * sink.pitch);
      if (prefetches) __builtin_prefetch(sink.out + (done + pixels) * sink.pitch, 0, 2);
    }
    CONROD_UNROLL
    for (int age = kOpen - 1; age > 0; --age) sums[age] = sums[age - 1];
    sums[0] = bias;
  }
}

template <int Size, int Stride>
bool try_sliding(const DepthwiseRow& row) {
  if (row.size != Size || row.lines != Size || row.stride != Stride) return false;
  const auto slide = row.height.count == Size ? depthwise_slide<Size, Stride, true>
                                              : depthwise_slide<Size, Stride, false>;
  for (int64_t channel = 0; channel < row.channels; channel += kLanes) slide(row, channel);
  return true;
}

void depthwise(const DepthwiseRow& row) {
  if (row.depth.count == 1 && row.dilation == 1 &&
      (try_sliding<3, 1>(row) || try_sliding<3, 2>(row) || try_sliding<5, 1>(row) ||
       try_sliding<5, 2>(row) || try_sliding<7, 1>(row))) {
    return;
  }
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kTilePixels) {
    for (int64_t channel = 0; channel < row.channels; channel += kLanes) {
      depthwise_tile(row, pixel, channel);
    }
  }
}

template <Fold Kind, int Vectors>
HWY_INLINE void fold_vectors(const FoldRows& rows, const float* in, float* out, int64_t lanes) {
  constexpr int64_t kRun = 256;  // long sums keep their digits if they are added up in runs
  constexpr int64_t kAhead = 512;
  Vec totals[Vectors];
  Vec runs[Vectors];
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) totals[v] = runs[v] = identity<Kind>();
  int64_t folded = 0;
  for (int64_t outer = 0; outer < rows.outer.count; ++outer) {
    const float* row = in + outer * rows.outer.step;
    for (int64_t inner = 0; inner < rows.inner.count; ++inner, row += rows.inner.step) {
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        runs[v] = combine<Kind>(runs[v], load(row + v * kLanes, lanes));
        __builtin_prefetch(row + v * kLanes + kAhead);
      }
      if (Kind != Fold::Sum || ++folded % kRun != 0) continue;
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) totals[v] += std::exchange(runs[v], zero());
    }
  }
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    store(Kind == Fold::Sum ? (totals[v] + runs[v]) * splat(rows.scale) : runs[v], out + v * kLanes,
          lanes);
  }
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

template <int Vectors>
HWY_INLINE void blend_vectors(const float* in, std::span<const Tap> taps, float* out,
                              int64_t lanes) {
  Vec sums[Vectors];
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = splat(-0.F);
  for (const Tap& tap : taps) {
    CONROD_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v] = hn::MulAdd(load(in + tap.offset + v * kLanes, lanes), splat(tap.weight), sums[v]);
  }
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) store(sums[v], out + v * kLanes, lanes);
}

void blend(BlendRows rows) {
  for (int64_t row = 0; row < rows.rows.count; ++row) {
    const float* in = rows.in + row * rows.rows.step;
    float* out = rows.out + row * rows.out_pitch;
    const std::span taps(rows.taps.data() + row * rows.taps_step, rows.taps.size());
    int64_t at = 0;
    for (; at + 4 * kLanes <= rows.columns; at += 4 * kLanes)
      blend_vectors<4>(in + at, taps, out + at, kLanes);
    for (; at < rows.columns; at += kLanes)
      blend_vectors<1>(in + at, taps, out + at, rows.columns - at);
  }
}

constexpr WindowKernels kTable = {depthwise, fold_rows, blend};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const WindowKernels* window_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
