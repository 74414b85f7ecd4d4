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

/// The memory that one tile fetches as it goes, `step` bytes further for each row of weights.
struct Fetch {
  const char* next;
  int64_t step;
};

template <int Rows, int Vectors>
HWY_INLINE void finish_tile(Vec (&sums)[Rows][Vectors], const Sink& sink, int64_t row,
                            int64_t last_lanes) {
  const auto lanes = [&](int v) HWY_ATTR { return v + 1 < Vectors ? kLanes : last_lanes; };
  const bool clamps = sink.clamps();
  const Vec low = splat(sink.low);
  const Vec high = splat(sink.high);
  const int64_t pitch = sink.pitch;
  const int64_t addend_pitch = sink.addend_pitch;
  const float* const addend = sink.addend;
  float* const out = sink.out;
  CONROD_UNROLL
  for (int r = 0; r < Rows; ++r) {
    if (addend != nullptr) {
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] += load(addend + (row + r) * addend_pitch + v * kLanes, lanes(v));
      }
    }
    if (clamps) {
      CONROD_UNROLL
      for (Vec& sum : sums[r]) sum = at_most(at_least(sum, low), high);
    }
    CONROD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(sums[r][v], out + (row + r) * pitch + v * kLanes, lanes(v));
    }
  }
}

template <int Rows, int Vectors>
void multiply_tile(const Product& product, int64_t row, Fetch fetch) {
  const Sink& sink = product.sink;
  const int64_t last_lanes = product.columns - (Vectors - 1) * kLanes;
  Vec sums[Rows][Vectors];
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const int64_t lanes = v + 1 < Vectors ? kLanes : last_lanes;
    const Vec bias = sink.bias != nullptr ? load(sink.bias + v * kLanes, lanes) : zero();
    CONROD_UNROLL
    for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
  }

  const float* in[Rows];
  CONROD_UNROLL
  for (int r = 0; r < Rows; ++r) in[r] = product.rows[row + r] + product.shift;

  const float* weights = product.weights;
  for (int64_t segment = 0; segment < product.segments; ++segment) {
    int64_t k = product.offsets[segment];
    const int64_t end = k + product.length;
    do {
      Vec weight[Vectors];
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) weight[v] = load(weights + v * kLanes);
      weights += Vectors * kLanes;
      __builtin_prefetch(fetch.next, 0, 2);
      fetch.next += fetch.step;
      CONROD_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vec x = splat(in[r][k]);
        CONROD_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(x, weight[v], sums[r][v]);
      }
    } while (++k != end);
  }
  finish_tile(sums, sink, row, last_lanes);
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
  const int64_t depth = product.segments * product.length;
  Fetch fetch = {reinterpret_cast<const char*>(product.weights) + depth * kRowBytes,
                 std::min((kRowBytes + tiles - 1) / tiles, 64U)};
  int64_t row = 0;
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    const uint32_t count = height + (tile < taller ? 1 : 0);
    kTiles[count - 1](product, row, fetch);
    row += count;
    fetch.next += fetch.step * depth;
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
