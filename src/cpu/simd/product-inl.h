// The register-blocked product behind convolution, MatMul and attention. Highway includes this once
// for each instruction set.
#if defined(CONROD_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONROD_PRODUCT_INL_H
#undef CONROD_PRODUCT_INL_H
#else
#define CONROD_PRODUCT_INL_H
#endif

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {

constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
constexpr int kPanelVectors = kHas32Registers ? 4 : 2;

/// The sums, one row of weights and one input must all fit in registers.
constexpr int most_rows(int vectors) { return vectors == kPanelVectors ? 6 : 8; }

/// A tile's `Arithmetic`: how its elements are read, multiplied and added. `kSpareRows` are left
/// out of a tile for the sake of any further registers that this needs.
struct Floats {
  using Factor = Vec;
  static constexpr bool kIsFloat = true;
  static constexpr int kSpareRows = 0;

  static HWY_INLINE Vec input(const float* from) { return splat(*from); }
  static HWY_INLINE Vec weight(Vec loaded) { return loaded; }
  static HWY_INLINE Vec multiply_add(Vec x, Vec w, Vec sum) { return hn::MulAdd(x, w, sum); }
  static HWY_INLINE Vec add(Vec a, Vec b) { return a + b; }
};

constexpr int64_t kLine = 64;

/// Memory that is prefetched bit by bit, `step` bytes further for each row of weights.
struct Stream {
  const char* next;
  int64_t step;
};

HWY_INLINE void fetch(const char*& next, int64_t step) {
  __builtin_prefetch(next, 0, 2);
  next += step;
}

/// Narrow tiles have few loads to spare.
constexpr int streams_of(int vectors) { return vectors > 2 ? 2 : 1; }

/// Deals out the tiles' streams. They share the fetching of the next product's weights, which
/// spreads it evenly; if there are enough of them, every other one fetches input rows instead.
template <int Vectors>
class Prefetcher {
 public:
  HWY_INLINE Prefetcher(const Product& product, uint32_t tiles) : product_(product) {
    constexpr uint32_t kRowBytes = Vectors * kLanes * sizeof(float);
    uint32_t streams = tiles * streams_of(Vectors);
    alternates_ = streams * kLine >= 2 * kRowBytes && tiles > 1 && product.depth > 0;
    if (alternates_) {
      streams /= 2;
      // The rows of a convolution overlap, and only their ends are new.
      const int64_t spacing = product.rows[1] - product.rows[0];
      const int64_t ahead = spacing * most_rows(Vectors) * 2 / streams_of(Vectors);
      const int64_t fresh = std::clamp<int64_t>(spacing, 1, product.depth);
      input_offset_ = product.shift + product.offsets[product.depth - fresh] + 2 * ahead;
      input_step_ =
          fresh * most_rows(Vectors) * 2 / streams_of(Vectors) * sizeof(float) / product.depth + 1;
    }
    weights_ = {reinterpret_cast<const char*>(product.weights) + product.depth * kRowBytes,
                std::min<int64_t>((kRowBytes + streams - 1) / streams, kLine)};
  }

  HWY_INLINE Stream next(int64_t row) {
    if (alternates_ && dealt_++ % 2 == 1) {
      return {reinterpret_cast<const char*>(product_.rows[row] + input_offset_), input_step_};
    }
    return {std::exchange(weights_.next, weights_.next + weights_.step * product_.depth),
            weights_.step};
  }

 private:
  const Product& product_;
  Stream weights_{};
  bool alternates_;
  int64_t input_offset_ = 0;
  int64_t input_step_ = 0;
  uint32_t dealt_ = 0;
};

template <int Vectors>
HWY_INLINE void fetch_row(const float* row) {
  CONROD_UNROLL
  for (int at = 0; at < Vectors * kLanes; at += kLine / sizeof(float)) __builtin_prefetch(row + at);
}

template <class Arithmetic, int Rows, int Vectors>
HWY_INLINE void finish_tile(Vec (&sums)[Rows][Vectors], const Sink& sink, int64_t row,
                            const Lanes& last) {
  constexpr int kLast = Vectors - 1;
  if (sink.addend != nullptr) {
    const float* addend = sink.addend + row * sink.addend_pitch;
    CONROD_UNROLL
    for (int r = 0; r < Rows; ++r, addend += sink.addend_pitch) {
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vec more = v < kLast ? load(addend + v * kLanes) : last.load(addend + v * kLanes);
        sums[r][v] = Arithmetic::add(sums[r][v], more);
      }
    }
  }
  if (Arithmetic::kIsFloat && sink.low != -kInfinity) {
    CONROD_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = at_least(sums[i / Vectors][i % Vectors], splat(sink.low));
    }
  }
  if (Arithmetic::kIsFloat && sink.high != kInfinity) {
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

template <class Arithmetic, int Rows, int Vectors>
void multiply_tile(const Product& product, int64_t row, Stream first, Stream second) {
  const Sink& sink = product.sink;
  const Lanes last(product.columns - (Vectors - 1) * kLanes);
  Vec sums[Rows][Vectors];
  CONROD_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    Vec bias = zero();
    if (Arithmetic::kIsFloat && sink.bias != nullptr) {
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
  }
  if (sink.addend != nullptr) {
    CONROD_UNROLL
    for (int r = 0; r < Rows; ++r) fetch_row<Vectors>(sink.addend + (row + r) * sink.addend_pitch);
  }

  // Tall tiles have no registers left for these. They stay in memory, or the compiler would keep
  // them in vector registers, whose way out is through a port that multiplies.
  using Step = std::conditional_t<(Rows + 2 * streams_of(Vectors) > 8), volatile int64_t, int64_t>;
  const Step first_step = first.step;
  const Step second_step = second.step;
  const float* weights = product.weights;
  const int64_t* const end = product.offsets + product.depth;
  for (const int64_t* offset = product.offsets; offset != end; ++offset) {
    typename Arithmetic::Factor weight[Vectors];
    CONROD_UNROLL
    for (int v = 0; v < Vectors; ++v) weight[v] = Arithmetic::weight(load(weights + v * kLanes));
    weights += Vectors * kLanes;
    fetch(first.next, first_step);
    if (streams_of(Vectors) > 1) fetch(second.next, second_step);
    CONROD_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const auto x = Arithmetic::input(in[r] + *offset);
      CONROD_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] = Arithmetic::multiply_add(x, weight[v], sums[r][v]);
    }
  }
  finish_tile<Arithmetic>(sums, sink, row, last);
}

/// Tiles differ in height by at most one row, so that none is too short to fill the pipelines.
template <class Arithmetic, int Vectors, int... Index>
void multiply_tiles(const Product& product, std::integer_sequence<int, Index...> /*heights*/) {
  static constexpr std::array kTiles = {&multiply_tile<Arithmetic, Index + 1, Vectors>...};

  const auto rows = static_cast<uint32_t>(product.row_count);
  const uint32_t tiles = (rows + kTiles.size() - 1) / kTiles.size();
  const uint32_t height = rows / tiles;
  const uint32_t taller = rows % tiles;

  Prefetcher<Vectors> prefetcher(product, tiles);
  int64_t row = 0;
  for (uint32_t tile = 0; tile < tiles; ++tile) {
    const uint32_t count = height + (tile < taller ? 1 : 0);
    const Stream first = prefetcher.next(row);
    const Stream second = streams_of(Vectors) > 1 ? prefetcher.next(row) : Stream{};
    kTiles[count - 1](product, row, first, second);
    row += count;
  }
}

template <class Arithmetic, int Vectors = kPanelVectors>
void multiply(const Product& product) {
  if constexpr (Vectors > 1) {
    if (product.columns <= (Vectors - 1) * kLanes)
      return multiply<Arithmetic, Vectors - 1>(product);
  }
  constexpr int kRows = most_rows(Vectors) - Arithmetic::kSpareRows;
  multiply_tiles<Arithmetic, Vectors>(product, std::make_integer_sequence<int, kRows>());
}

}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
