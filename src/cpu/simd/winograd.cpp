// The input and output transforms of Winograd convolution.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr float kNear2 = kNearPoint * kNearPoint;
constexpr float kFar2 = kFarPoint * kFarPoint;

// The transforms along one axis, in place. They are `Scheme`'s matrices with the zeros left out.

HWY_INLINE void to_points(Vec (&x)[4]) {
  const Vec x1 = x[1];
  const Vec x2 = x[2];
  x[0] = x2 - x[0];
  x[1] = x1 + x2;
  x[2] = x2 - x1;
  x[3] = x[3] - x1;
}

HWY_INLINE void from_points(Vec (&m)[4]) {
  m[0] = m[0] + m[1] + m[2];
  m[1] = m[1] - m[2] + m[3];
}

HWY_INLINE void to_points(Vec (&x)[6]) {
  const Vec near_even = hn::NegMulAdd(splat(kFar2), x[2], x[4]);
  const Vec near_odd = hn::NegMulAdd(splat(kFar2), x[1], x[3]);
  const Vec far_even = hn::NegMulAdd(splat(kNear2), x[2], x[4]);
  const Vec far_odd = hn::NegMulAdd(splat(kNear2), x[1], x[3]);
  const Vec sum = splat(kNear2 + kFar2);
  x[0] = hn::MulAdd(splat(kNear2 * kFar2), x[0], hn::NegMulAdd(sum, x[2], x[4]));
  x[5] = hn::MulAdd(splat(kNear2 * kFar2), x[1], hn::NegMulAdd(sum, x[3], x[5]));
  x[1] = hn::MulAdd(splat(kNearPoint), near_odd, near_even);
  x[2] = hn::NegMulAdd(splat(kNearPoint), near_odd, near_even);
  x[3] = hn::MulAdd(splat(kFarPoint), far_odd, far_even);
  x[4] = hn::NegMulAdd(splat(kFarPoint), far_odd, far_even);
}

HWY_INLINE void from_points(Vec (&m)[6]) {
  const Vec near_sum = m[1] + m[2];
  const Vec near_gap = m[1] - m[2];
  const Vec far_sum = m[3] + m[4];
  const Vec far_gap = m[3] - m[4];
  m[0] = m[0] + near_sum + far_sum;
  m[1] = hn::MulAdd(splat(kNearPoint), near_gap, splat(kFarPoint) * far_gap);
  m[2] = hn::MulAdd(splat(kNear2), near_sum, splat(kFar2) * far_sum);
  m[3] = hn::MulAdd(splat(kNear2 * kNearPoint), near_gap,
                    hn::MulAdd(splat(kFar2 * kFarPoint), far_gap, m[5]));
}

/// Applies `transform` down the columns and then along the rows of a square of `Points`, and gives
/// `write` the first `Kept` results on each axis.
template <int Points, int Kept, void (*Transform)(Vec (&)[Points]), class Write>
HWY_INLINE void transform_square(const float* in, int64_t row_step, int64_t column_step,
                                 Write write) {
  Vec half[Kept][Points];
  CONROD_UNROLL
  for (int x = 0; x < Points; ++x, in += column_step) {
    Vec column[Points];
    CONROD_UNROLL
    for (int y = 0; y < Points; ++y) column[y] = load(in + y * row_step);
    Transform(column);
    CONROD_UNROLL
    for (int y = 0; y < Kept; ++y) half[y][x] = column[y];
  }
  CONROD_UNROLL
  for (int y = 0; y < Kept; ++y) {
    Transform(half[y]);
    CONROD_UNROLL
    for (int x = 0; x < Kept; ++x) write(half[y][x]);
  }
}

template <int Points>
HWY_NOINLINE void transform_vectors(const float* in, int64_t row_step, int64_t column_step,
                                    int64_t channels, float* out, int64_t point_step) {
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    float* point = out + channel;
    transform_square<Points, Points, to_points>(in + channel, row_step, column_step,
                                                [&](Vec value) HWY_ATTR {
                                                  store(value, point);
                                                  point += point_step;
                                                });
  }
}

/// Writes the frames' weighted sum for the pixels that lie inside.
template <int Frames>
void sum_frames(const PatchTransform& patch, int64_t channel, int64_t channels, float* out,
                int64_t row_step, int64_t column_step) {
  Vec weights[Frames];
  CONROD_UNROLL
  for (int f = 0; f < Frames; ++f) weights[f] = splat(patch.weights[f]);
  const std::array in = patch.in;
  for (int64_t y = 0; y < patch.height.count; ++y) {
    for (int64_t x = 0; x < patch.width.count; ++x) {
      const int64_t from = y * patch.height.step + x * patch.width.step + channel;
      float* to = out + (patch.top + y) * row_step + (patch.left + x) * column_step;
      for_vectors(channels, [&](int64_t c, int64_t lanes) HWY_ATTR {
        Vec sum = weights[0] * load(in[0] + from + c, lanes);
        CONROD_UNROLL
        for (int f = 1; f < Frames; ++f) {
          sum = hn::MulAdd(weights[f], load(in[f] + from + c, lanes), sum);
        }
        store(sum, to + c);
      });
    }
  }
}

constexpr std::array kSumFrames = {sum_frames<1>, sum_frames<2>, sum_frames<3>, sum_frames<4>};

template <int Side>
void transform_patch(const PatchTransform& patch) {
  constexpr int kPoints = Side + 2;
  const bool whole = patch.height.count == kPoints && patch.width.count == kPoints;
  if (whole && patch.frames == 1 && patch.weights[0] == 1 && patch.channels % kLanes == 0) {
    transform_vectors<kPoints>(patch.in[0], patch.height.step, patch.width.step, patch.channels,
                               patch.out, patch.point_step);
    return;
  }
  HWY_ALIGN float square[kPoints * kPoints * kMaxPanel];
  if (!whole || patch.frames == 0) {
    for (int i = 0; i < kPoints * kPoints * kMaxPanel; i += kLanes) store(zero(), square + i);
  }
  for (int64_t channel = 0; channel < patch.channels; channel += kMaxPanel) {
    const int64_t channels = std::min<int64_t>(kMaxPanel, patch.channels - channel);
    if (patch.frames > 0) {
      kSumFrames[patch.frames - 1](patch, channel, channels, square, kPoints * kMaxPanel,
                                   kMaxPanel);
    }
    transform_vectors<kPoints>(square, kPoints * kMaxPanel, kMaxPanel, channels,
                               patch.out + channel, patch.point_step);
  }
}

HWY_INLINE void fetch_sink(const Sink& sink, int64_t row, int64_t column) {
  __builtin_prefetch(sink.out + row * sink.pitch + column);
  if (sink.addend != nullptr) __builtin_prefetch(sink.addend + row * sink.addend_pitch + column);
}

template <int Side>
bool transform_tile(const TileTransform& tile) {
  constexpr int kPoints = Side + 2;
  HWY_ALIGN float square[Side * Side * kMaxPanel];
  Vec total = zero();
  for (int64_t channel = 0; channel < tile.channels; channel += kLanes) {
    float* pixel = square + channel;
    Vec sum = zero();
    transform_square<kPoints, Side, from_points>(tile.in + channel, kPoints * tile.point_step,
                                                 tile.point_step, [&](Vec value) HWY_ATTR {
                                                   store(value, pixel);
                                                   pixel += kMaxPanel;
                                                   sum += value;
                                                 });
    total += hn::IfThenElseZero(hn::FirstN(kTag, tile.channels - channel), sum);
  }
  for (int frame = 0; frame < tile.frames; ++frame) {
    const Sink sink = tile.sinks[frame];
    const Vec weight = splat(tile.weights[frame]);
    for (int64_t y = 0; y < tile.height; ++y) {
      for (int64_t x = 0; x < tile.width; ++x) {
        const float* pixel = square + (y * Side + x) * kMaxPanel;
        const int64_t row = tile.pixel + y * tile.row_pixels + x;
        for_vectors(tile.channels, [&](int64_t c, int64_t lanes) HWY_ATTR {
          fetch_sink(sink, row + 2 * Side, c);
          drain(weight * load(pixel + c), sink, row, c, lanes);
        });
      }
    }
  }
  return hn::AllTrue(kTag, hn::IsFinite(total));
}

template <int Lines>
void mix_lines(const Mix& mix) {
  const auto [first, lines, length, outputs, weights] = mix;
  for (float* at = first; at < first + length; at += kLanes) {
    Vec in[Lines];
    CONROD_UNROLL
    for (int line = 0; line < Lines; ++line) in[line] = load(at + line * lines.step);
    CONROD_UNROLL
    for (int output = 0; output < Lines; ++output) {
      if (output == outputs) break;
      Vec sum = in[0] * splat(weights[output * Lines]);
      CONROD_UNROLL
      for (int line = 1; line < Lines; ++line) {
        sum = hn::MulAdd(in[line], splat(weights[output * Lines + line]), sum);
      }
      store(sum, at + output * lines.step);
    }
  }
}

/// For 6 lines or more.
void mix(const Mix& mix) {
  std::array{mix_lines<6>, mix_lines<7>, mix_lines<kMostPoints>}[mix.lines.count - 6](mix);
}

bool drain_rows(const float* sums, Span rows, int64_t columns, const Sink& to) {
  constexpr int64_t kAhead = 16;
  const Sink sink = to;
  Vec total = zero();
  for (int64_t row = 0; row < rows.count; ++row, sums += rows.step) {
    Vec part = zero();
    for_vectors(columns, [&](int64_t column, int64_t lanes) HWY_ATTR {
      const Vec sum = load(sums + column, lanes);
      part += sum;
      fetch_sink(sink, row + kAhead, column);
      drain(sum, sink, row, column, lanes);
    });
    total += part;
  }
  return hn::AllTrue(kTag, hn::IsFinite(total));
}

constexpr WinogradKernels kTable = {{transform_patch<2>, transform_patch<4>},
                                    {transform_tile<2>, transform_tile<4>},
                                    mix,
                                    drain_rows};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const WinogradKernels* winograd_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
