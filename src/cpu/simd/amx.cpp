// Products on Intel's tile registers. They are in assembly, which needs no compiler flags.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/amx.cpp"
#include <hwy/foreach_target.h>

#include <bit>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3

// Registers 0 to 3 hold the sums of two tiles of rows by two vectors of columns.
constexpr int kUpperRows = 4;
constexpr int kLowerRows = 5;
constexpr int kLeftWeights = 6;
constexpr int kRightWeights = 7;

constexpr int kPanelWidth = 2 * kLanes;
constexpr int64_t kLineBytes = 64;

/// As `ldtilecfg` takes it.
struct alignas(64) Shapes {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved{};
  std::array<uint16_t, 16> row_bytes{};
  std::array<uint8_t, 16> rows{};
};

/// Other libraries on this thread may have set shapes of their own.
void shape_tiles(int64_t run) {
  Shapes wanted;
  for (int tile = 0; tile <= kRightWeights; ++tile) {
    wanted.row_bytes[tile] = 4 * (tile == kUpperRows || tile == kLowerRows ? run : kTileSide);
    wanted.rows[tile] = tile < kLeftWeights ? kTileSide : run;
  }
  Shapes current;
  asm volatile("sttilecfg %0" : "=m"(current) : : "memory");
  if (std::memcmp(&current, &wanted, sizeof(Shapes)) != 0) {
    asm volatile("ldtilecfg %0" : : "m"(wanted));
  }
}

template <int Tile>
HWY_INLINE void clear_tile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
}

template <int Tile>
HWY_INLINE void load_tile(const float* from, int64_t pitch) {
  asm volatile("tileloadd (%1,%2,4), %%tmm%c0" : : "i"(Tile), "r"(from), "r"(pitch));
}

template <int Tile>
HWY_INLINE void store_tile(float* to) {
  asm volatile("tilestored %%tmm%c0, (%1,%2,4)"
               :
               : "i"(Tile), "r"(to), "r"(int64_t{kPanelWidth})
               : "memory");
}

template <bool Bytes, int Sums, int Rows, int Weights>
HWY_INLINE void multiply_add() {
  if constexpr (Bytes) {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Rows), "i"(Weights));
  } else {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Rows), "i"(Weights));
  }
}

/// The first or the second vector of floats that `words` stand for.
HWY_INLINE Vec widened(Vec words, int which) {
  const __m512i both = _mm512_castps_si512(words.raw);
  const __m256i halves =
      which == 0 ? _mm512_castsi512_si256(both) : _mm512_extracti64x4_epi64(both, 1);
  return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16))};
}

/// Takes finished sums to the sink a few rows at a time, while the next are being multiplied.
template <bool Bytes, int Vectors>
class Drain {
 public:
  HWY_INLINE explicit Drain(const Product& product)
      : sink_(product.sink),
        last_(product.columns - (Vectors - 1) * kLanes),
        words_(product.columns / 2),
        low_(splat(sink_.low)),
        high_(splat(sink_.high)) {
    for (int v = 0; v < Vectors; ++v)
      bias_[v] = sink_.bias != nullptr ? read(sink_.bias, v) : zero();
  }

  HWY_INLINE void expect(const float* sums, uint32_t rows) {
    sums_ = sums;
    waiting_ = rows;
  }

  HWY_INLINE void take(int rows) {
    for (; rows > 0 && waiting_ != 0; --rows, waiting_ &= waiting_ - 1) {
      const float* sums = sums_ + std::countr_zero(waiting_) * kPanelWidth;
      Vec row[2] = {load(sums), Vectors > 1 ? load(sums + kLanes) : zero()};
      if constexpr (!Bytes) finish(row);
      if (!Bytes && sink_.out_in_halves) {
        words_.store(rounded(row[0], row[1]), sink_.out);
      } else {
        if constexpr (Vectors > 1) store(row[0], sink_.out);
        last_.store(row[Vectors - 1], sink_.out + (Vectors - 1) * kLanes);
      }
      sink_.out += sink_.pitch;
      if (sink_.addend != nullptr) sink_.addend += sink_.addend_pitch;
    }
  }

 private:
  static constexpr int kAhead = 16;

  HWY_INLINE Vec read(const float* row, int v) const {
    return v + 1 < Vectors ? load(row + v * kLanes) : last_.load(row + v * kLanes);
  }

  HWY_INLINE static void fetch(const float* row, bool in_halves) {
    __builtin_prefetch(row);
    if (Vectors > 1 && !in_halves) __builtin_prefetch(row + kLanes);
  }

  HWY_INLINE void finish(Vec (&row)[2]) const {
    fetch(sink_.out + kAhead * sink_.pitch, sink_.out_in_halves);
    if (sink_.addend != nullptr)
      fetch(sink_.addend + kAhead * sink_.addend_pitch, sink_.addend_in_halves);
    CONROD_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      row[v] += bias_[v];
      if (sink_.addend != nullptr) {
        row[v] +=
            sink_.addend_in_halves ? widened(words_.load(sink_.addend), v) : read(sink_.addend, v);
      }
      row[v] = at_most(at_least(row[v], low_), high_);
    }
  }

  Sink sink_;
  Lanes last_;
  /// Those of a row in halves.
  Lanes words_;
  Vec low_, high_;
  Vec bias_[Vectors];
  const float* sums_ = nullptr;
  uint32_t waiting_ = 0;
};

template <bool Bytes, int Vectors>
void multiply_panel(const Product& product) {
  const auto [tiles, spacing, run] = *product.tiling;
  constexpr int64_t kPitch = int64_t{Vectors} * kLanes;
  constexpr int kBothTiles = 2 * kTileSide;
  const int64_t depth = product.depth;
  const int64_t* const offsets = product.offsets;
  const int64_t runs = std::max<int64_t>(depth / run, 1);
  const auto drained = static_cast<int>((kBothTiles + runs - 1) / runs);
  // The next panel is fetched evenly over all of this one's work.
  const int64_t pairs = (std::ssize(tiles) + 1) / 2;
  const int64_t fetched = (run * Vectors + pairs - 1) / pairs;
  const char* ahead = reinterpret_cast<const char*>(product.weights + depth * kPitch);

  shape_tiles(run);
  alignas(64) float sums[kBothTiles * kPanelWidth];
  Drain<Bytes, Vectors> drain(product);
  for (size_t tile = 0; tile < tiles.size(); tile += 2) {
    const bool both = tile + 1 < tiles.size();
    const float* upper = tiles[tile].first + product.shift;
    const float* lower = tiles[both ? tile + 1 : tile].first + product.shift;
    const float* weights = product.weights;
    clear_tile<0>();
    clear_tile<1>();
    clear_tile<2>();
    clear_tile<3>();
    for (int64_t at = 0; at < depth; at += run, weights += run * kPitch) {
      const int64_t offset = offsets != nullptr ? offsets[at] : at;
      load_tile<kUpperRows>(upper + offset, spacing);
      load_tile<kLeftWeights>(weights, kPitch);
      multiply_add<Bytes, 0, kUpperRows, kLeftWeights>();
      if constexpr (Vectors > 1) {
        load_tile<kRightWeights>(weights + kLanes, kPitch);
        multiply_add<Bytes, 1, kUpperRows, kRightWeights>();
      }
      if (both) {
        load_tile<kLowerRows>(lower + offset, spacing);
        multiply_add<Bytes, 2, kLowerRows, kLeftWeights>();
        if constexpr (Vectors > 1) multiply_add<Bytes, 3, kLowerRows, kRightWeights>();
      }
      for (int64_t line = 0; line < fetched; ++line, ahead += kLineBytes) {
        __builtin_prefetch(ahead, 0, 2);
      }
      drain.take(drained);
    }
    drain.take(kBothTiles);
    store_tile<0>(sums);
    if constexpr (Vectors > 1) store_tile<1>(sums + kLanes);
    if (both) {
      store_tile<2>(sums + kTileSide * kPanelWidth);
      if constexpr (Vectors > 1) store_tile<3>(sums + kTileSide * kPanelWidth + kLanes);
    }
    drain.expect(sums, tiles[tile].wanted | (both ? tiles[tile + 1].wanted << kTileSide : 0));
  }
  drain.take(kBothTiles);
}

template <bool Bytes>
void multiply(const Product& product) {
  (product.columns > kLanes ? multiply_panel<Bytes, 2> : multiply_panel<Bytes, 1>)(product);
}

constexpr TileKernels kTable = {{kLanes, 2, multiply<true>, true},
                                {kLanes, 2, multiply<false>, true}};
#else
constexpr TileKernels kTable = {};
#endif

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const TileKernels* tile_kernels(Isa isa) {
  return isa == Isa::Amx ? CONROD_TABLE_FOR(isa, kTable) : nullptr;
}
}  // namespace conrod::cpu::simd
#endif
