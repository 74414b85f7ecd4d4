// The register-blocked product behind convolution, MatMul and attention.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
constexpr int kPanelVectors = kHas32Registers ? 4 : 2;

/// The sums, one row of weights and one input must all fit in registers.
constexpr int most_rows(int vectors) { return vectors == kPanelVectors ? 6 : 8; }

constexpr int64_t kLine = 64;

/// Memory that is prefetched bit by bit, `step` bytes further for each row of weights.
struct Stream {
  uintptr_t next;
  int64_t step;

  HWY_INLINE void fetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
    next += step;
  }
};

template <int Vectors>
HWY_INLINE void fetch_row(const float* row) {
  CONROD_UNROLL
  for (int at = 0; at < Vectors * kLanes; at += kLine / sizeof(float)) __builtin_prefetch(row + at);
}

template <int Rows, int Vectors>
HWY_INLINE void finish_tile(Vec (&sums)[Rows][Vectors], const Sink& sink, int64_t row,
                            const Lanes& last) {
  constexpr int kLast = Vectors - 1;
  if (sink.addend != nullptr) {
    const float* addend = sink.addend + row * sink.addend_pitch;
    CONROD_UNROLL
    for (int r = 0; r < Rows; ++r, addend += sink.addend_pitch) {
      CONROD_UNROLL
      for (int v = 0; v < kLast; ++v) sums[r][v] += load(addend + v * kLanes);
      sums[r][kLast] += last.load(addend + kLast * kLanes);
    }
  }
  if (sink.low != -kInfinity) {
    CONROD_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = at_least(sums[i / Vectors][i % Vectors], splat(sink.low));
    }
  }
  if (sink.high != kInfinity) {
    CONROD_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = at_most(sums[i / Vectors][i % Vectors], splat(sink.high));
    }
  }
  const int64_t pitch = sink.pitch;
  float* out = sink.out + row * pitch;
  CONROD_UNROLL
  for (int r = 0; r < Rows; ++r, out += pitch) {
    CONROD_UNROLL
    for (int v = 0; v < kLast; ++v) store(sums[r][v], out + v * kLanes);
    last.store(sums[r][kLast], out + kLast * kLanes);
  }
}

template <int Rows, int Vectors>
void multiply_tile(const Product& product, int64_t row, Stream first, Stream second) {
  const Sink& sink = product.sink;
  const Lanes last(product.columns - (Vectors - 1) * kLanes);
  Vec sums[Rows][Vectors];
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    Vec bias = zero();
    if (sink.bias != nullptr) {
      bias = v + 1 < Vectors ? load(sink.bias + v * kLanes) : last.load(sink.bias + v * kLanes);
    }
    CONROD_UNROLL
    for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
  }

  const float* in[Rows];
  CONROD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    in[r] = product.rows[row + r] + product.shift;
    fetch_row<Vectors>(sink.out + (row + r) * sink.pitch);
    if (sink.addend != nullptr) fetch_row<Vectors>(sink.addend + (row + r) * sink.addend_pitch);
  }

  const float* weights = product.weights;
  const int64_t* const end = product.offsets + product.depth;
  for (const int64_t* offset = product.offsets; offset != end; ++offset) {
    Vec weight[Vectors];
    CONROD_UNROLL
    for (int v = 0; v < Vectors; ++v) weight[v] = load(weights + v * kLanes);
    weights += Vectors * kLanes;
    first.fetch();
    if (Vectors > 2) second.fetch();
    CONROD_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vec x = splat(in[r][*offset]);
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(x, weight[v], sums[r][v]);
    }
  }
  finish_tile(sums, sink, row, last);
}

/// Tiles differ in height by at most one row, so that none is too short to fill the pipelines.
template <int Vectors, int... Index>
void multiply_tiles(const Product& product, std::integer_sequence<int, Index...> /*heights*/) {
  static constexpr std::array kTiles = {&multiply_tile<Index + 1, Vectors>...};
  constexpr int kRowBytes = Vectors * kLanes * sizeof(float);
  const auto rows = static_cast<uint32_t>(product.row_count);
  const uint32_t tiles = (rows + most_rows(Vectors) - 1) / most_rows(Vectors);
  const uint32_t height = rows / tiles;
  const uint32_t taller = rows % tiles;

  // The tiles share the fetching of the next weights, which spreads it over the whole product.
  const bool few = tiles * kLine < kRowBytes && Vectors > 2;
  const uint32_t streams = few ? 2 * tiles : tiles;
  const int64_t step = std::min<int64_t>((kRowBytes + streams - 1) / streams, kLine);
  uintptr_t next = reinterpret_cast<uintptr_t>(product.weights) + product.depth * kRowBytes;
  const auto weights = [&]() HWY_ATTR {
    return Stream{std::exchange(next, next + step * product.depth), step};
  };
  int64_t row = 0;
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    const uint32_t count = height + (tile < taller ? 1 : 0);
    const Stream first = weights();
    const int64_t spacing = rows > 1 ? product.rows[1] - product.rows[0] : 0;
    const Stream second = few ? weights()
                              : Stream{reinterpret_cast<uintptr_t>(
                                           product.rows[row] + product.shift + spacing * count * 2),
                                       count * 4};
    kTiles[count - 1](product, row, first, second);
    row += count;
  }
}

template <int Vectors>
void multiply(const Product& product) {
  if constexpr (Vectors > 1) {
    if (product.columns <= (Vectors - 1) * kLanes) return multiply<Vectors - 1>(product);
  }
  multiply_tiles<Vectors>(product, std::make_integer_sequence<int, most_rows(Vectors)>());
}

constexpr ProductKernels kTable = {kLanes, kPanelVectors, multiply<kPanelVectors>};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const ProductKernels* product_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
