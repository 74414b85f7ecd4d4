// The innermost loops, compiled once for each instruction set. All sizes and steps count floats.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "ir/scalar.h"

namespace conrod::cpu::simd {

/// In rising order. `Portable` is what every processor of the architecture has: NEON on Arm.
/// `Amx` is AVX-512 with Intel's tile registers, which multiply bytes and BFloat16.
enum class Isa : uint8_t { Portable, Avx2, Avx512, Amx };

constexpr float kInfinity = std::numeric_limits<float>::infinity();
/// No vector has more floats.
constexpr int kMaxLanes = 16;
/// No panel of weights has more columns.
constexpr int kMaxPanel = 64;

/// Where rows of sums go, and what happens to them on the way:
/// clamp(sum + bias[column] + addend[row, column]).
struct Sink {
  float* out = nullptr;
  int64_t pitch = 0;
  const float* bias = nullptr;
  const float* addend = nullptr;
  int64_t addend_pitch = 0;
  float low = -kInfinity;
  float high = kInfinity;
  /// Whether each float there stands for a word of two BFloat16. Only tile kernels serve these.
  bool out_in_halves = false;
  bool addend_in_halves = false;

  bool clamps() const { return low != -kInfinity || high != kInfinity; }

  /// The part that starts at `row` and `column`.
  Sink at(int64_t row, int64_t column) const {
    Sink part = *this;
    part.out += row * pitch + (out_in_halves ? column / 2 : column);
    if (bias != nullptr) part.bias += column;
    if (addend != nullptr) {
      part.addend += row * addend_pitch + (addend_in_halves ? column / 2 : column);
    }
    return part;
  }

  /// For one of several partial sums that add up in `out`.
  Sink partial(bool first, bool last) const {
    Sink part = first ? *this : Sink{out, pitch, nullptr, out, pitch};
    part.low = last ? low : -kInfinity;
    part.high = last ? high : kInfinity;
    return part;
  }
};

/// A tile register holds this many rows, of at most this many words.
constexpr int kTileSide = 16;

/// Evenly spaced rows. All are read, and those whose bit is `wanted` are a product's next rows.
struct RowTile {
  const float* first;
  uint32_t wanted;
};

/// A product's rows, as the tile registers load them.
struct Tiling {
  std::span<const RowTile> tiles;
  int64_t spacing;
  /// The elements of a row come in runs of this many neighbours, at most `kTileSide`.
  int64_t run;
};

/// Rows times one panel of packed weights. Element k of a row lies at
/// `rows[row] + shift + offsets[k]`, so a convolution reads its input in place.
struct Product {
  const float* const* rows;
  int64_t row_count;
  int64_t shift;
  const int64_t* offsets;
  int64_t depth;
  /// [depth][`columns` rounded up to whole vectors]. What follows them is prefetched.
  const float* weights;
  int64_t columns;
  Sink sink;
  /// What `tiled` kernels read in place of `rows`. For them, null `offsets` count up from 0.
  const Tiling* tiling = nullptr;
};

struct ProductKernels {
  int lanes;
  /// The most vectors in a panel's row.
  int panel_vectors;
  void (*multiply)(const Product&);
  bool tiled = false;
  /// The elements of a row that it takes at once. `offsets` must make those neighbours.
  int depth_lanes = 1;
};

/// One panel of the words of a `CodedMatMul`, whose rows are `columns` rounded up to whole vectors.
struct CodedPanel {
  const float* words;
  int64_t columns;
  int64_t block;
};

struct CodeKernels {
  /// Writes `count` rows of weights from row `first` on, which starts a word, and the rest of the
  /// last one's word.
  void (*decode)(const CodedPanel&, int64_t first, int64_t count, float* out);
  /// For one row and for two, which are faster if the weights are decoded in registers.
  std::array<void (*)(const CodedPanel&, const float* const* rows, int64_t depth, const Sink&), 2>
      multiply;
};
/// For codes of 4 bits, and of 8.
using CodeKernelsByBits = std::array<CodeKernels, 2>;

/// A product in which each float stands for a word: four UInt8 of a row, four Int8 of a column of
/// weights, or one Int32 sum. Its sink has no bias and no bounds.
enum class Dot : uint8_t {
  /// On pairs of 16-bit numbers, which gains little over floats.
  Widening,
  /// With the processor's instruction for it.
  Native,
  /// On tile registers.
  Tiles
};

/// round(clamp(x * scale + shift)).
struct Rescale {
  float scale = 1;
  float shift = 0;
  float low = -kInfinity;
  float high = kInfinity;
  bool rounds = false;
};

/// Rows of floats or of bytes. The pitch counts those.
struct Elements {
  void* data = nullptr;
  int64_t pitch = 0;
  bool bytes = false;
};

/// Takes Int32 sums through three stages. The first has a scale and a shift for each column, the
/// second adds a multiple of the residual before it clamps, and the last only scales and shifts.
struct Requantise {
  /// Its rows are `kMaxPanel` apart.
  const int32_t* sums;
  int64_t rows, columns;
  /// With room for whole vectors.
  const float* scales;
  const float* shifts;
  std::array<Rescale, 3> stages;
  Elements residual;
  float residual_scale;
  /// Whole numbers are stored by their lowest byte.
  Elements out;
};

struct ByteKernels {
  /// By `Dot`, but for `Tiles`.
  std::array<ProductKernels, 2> products;
  void (*requantise)(const Requantise&);
};

/// Rows of `count` floats, each to become `words` words of two BFloat16, with zeros at the end.
struct Narrowing {
  const float* in;
  int64_t in_pitch, rows, count;
  float* out;
  int64_t out_pitch, words;
};

/// Two lines of `count` floats, to become one line of words. A null line is all zeros.
struct Pairing {
  const float* even;
  const float* odd;
  int64_t in_step, count;
  float* out;
  int64_t out_step;
};

/// A product in which each float of the factors stands for a word of two BFloat16.
struct HalfKernels {
  ProductKernels product;
  void (*narrow)(const Narrowing&);
  void (*pair)(const Pairing&);
};

/// Products of words on tile registers.
struct TileKernels {
  ProductKernels bytes, halves;
};

/// One axis of a loop nest.
struct Span {
  int64_t count = 1;
  int64_t step = 0;
};

/// One output row of a depthwise convolution.
struct DepthwiseRow {
  /// The first input row under the window, and the other rows in depth and height.
  const float* in;
  Span depth, height;
  /// The pixels of an input row.
  Span width;
  /// The window's height, and those of its rows that lie above the input.
  int64_t lines, top;
  /// The window along the width.
  int64_t size, stride, dilation, pad;
  /// The taps from the first input frame on, a vector each, for the first vector of channels.
  const float* weights;
  int64_t weights_vector_step;
  int64_t pixels, channels;
  Sink sink;
  /// Whether to fetch the next row's lines, which only slows a tensor that is in the cache.
  bool prefetches;
};

enum class Fold : uint8_t { Sum, Product, Min, Max };

/// For each of `pixels`, folds `outer` x `inner` rows of channels into one. A sum is scaled.
struct FoldRows {
  Fold fold;
  const float* in;
  Span outer, inner, pixels;
  int64_t channels;
  float scale;
  float* out;
  int64_t out_pitch;
};

/// One term of a `Blend`.
struct Tap {
  int64_t offset;
  float weight;
};

/// Each element of a row is the weighted sum of those at its taps' offsets.
struct BlendRows {
  const float* in;
  Span rows;
  /// The first row's, and the step to the next row's.
  std::span<const Tap> taps;
  int64_t taps_step;
  int64_t columns;
  float* out;
  int64_t out_pitch;
};

struct WindowKernels {
  void (*depthwise)(const DepthwiseRow&);
  void (*fold_rows)(const FoldRows&);
  void (*blend)(BlendRows);
};

/// Lines that lie side by side, so that each row holds one element of each.
struct Band {
  const float* in;
  Span rows;
  int64_t columns;
  /// May be `in`.
  float* out = nullptr;
  int64_t out_pitch = 0;
};

/// The arrays hold a float for each column, and have room for whole vectors.
struct BandKernels {
  /// Gives the means, or zeros unless it should `centre`, and the sums of squares around those.
  void (*moments)(Band, bool centre, float* means, float* squares);
  /// (x - mean) * factor.
  void (*standardise)(Band, const float* means, const float* factors);
  /// The arrays are spare room.
  void (*softmax)(Band, float* largest, float* sums);
  /// Gives the rows that an `ArgReduce` would.
  void (*find_extremes)(Band, bool largest, bool last, float* rows);
};

/// Each works on `count` adjacent floats. `out` may be `in`.
struct LineKernels {
  float (*fold)(Fold, const float* in, int64_t count);
  /// Of `scale * in + bias`; the bias may be null.
  void (*softmax)(const float* in, float scale, const float* bias, bool log, float* out,
                  int64_t count);
  void (*norm)(const float* in, float epsilon, bool centre, float* out, int64_t count);
};

/// Rows of adjacent floats, or of one repeated float.
struct Strip {
  const float* data = nullptr;
  int64_t pitch = 0;
  bool repeated = false;
};

/// Bool is 0 or 1. `out` may be one of `in`.
using Map = void (*)(const Strip* in, float* out, int64_t pitch, int64_t rows, int64_t columns);

struct MapKernels {
  /// Null for a function that has no meaning on floats. Cast copies.
  Map (*find)(ir::Fn);
  /// On Int32, whose bits the floats hold. Null for most functions. Cast gives Float32.
  Map (*find_on_integers)(ir::Fn);
  /// A Cast to Int32 of floats that are whole numbers within its range.
  Map to_integer;
  /// a * b + c.
  Map multiply_add;
  /// x * sigmoid(x).
  Map silu;
  /// Of x, a and b: x * clamp(x * a + b, 0, 1).
  Map hard_swish;
  /// Of x, and the slope below zero.
  Map leaky_relu;
  /// A Cast to UInt8, and to Int8, whose result is held as a float.
  Map to_unsigned, to_signed;
  /// Stores whole numbers by their lowest byte.
  void (*narrow)(const float* in, uint8_t* out, int64_t count);
};

/// Winograd's F(4, 3) evaluates at 0, at plus and minus these two, and at infinity. They lose
/// fewer digits than the customary 1 and 2.
constexpr float kNearPoint = 0.625F;
constexpr float kFarPoint = 1.5F;

/// The weighted sum of a square patch in several frames, transformed in height and width.
struct PatchTransform {
  int frames;
  /// Each frame's first pixel that lies inside the input.
  std::array<const float*, 4> in;
  std::array<float, 4> weights;
  /// The zeros above and to the left of it, and the pixels from there on that lie inside.
  int64_t top, left;
  Span height, width;
  int64_t channels;
  /// Has room for whole vectors.
  float* out;
  int64_t point_step;
};

/// Products transformed back into a square tile, of which several frames take a multiple.
struct TileTransform {
  const float* in;
  int64_t point_step;
  /// At most `kMaxPanel`.
  int64_t channels;
  /// The tile's first pixel, the pixels in an output row, and the part that lies inside.
  int64_t pixel, row_pixels, height, width;
  int frames;
  const Sink* sinks;
  const float* weights;
};

/// No transform has more points along one axis.
constexpr int kMostPoints = 8;

/// Replaces the first `outputs` of some lines by weighted sums of them all.
struct Mix {
  float* first;
  Span lines;
  /// A multiple of `kMaxLanes`.
  int64_t length;
  int64_t outputs;
  /// [outputs][lines].
  const float* weights;
};

/// Those that give a bool give false if a result is not finite.
struct WinogradKernels {
  /// For tiles whose side is 2, and 4.
  std::array<void (*)(const PatchTransform&), 2> transform_patch;
  std::array<bool (*)(const TileTransform&), 2> transform_tile;
  void (*mix)(const Mix&);
  bool (*drain_rows)(const float* sums, Span rows, int64_t columns, const Sink& sink);
};

/// Each is null if the build has no code for `isa`.
const ProductKernels* product_kernels(Isa isa);
/// For panels of one column.
const ProductKernels* dot_kernels(Isa isa);
const CodeKernelsByBits* code_kernels(Isa isa);
const ByteKernels* byte_kernels(Isa isa);
const HalfKernels* half_kernels(Isa isa);
const TileKernels* tile_kernels(Isa isa);
const WindowKernels* window_kernels(Isa isa);
const LineKernels* line_kernels(Isa isa);
const BandKernels* band_kernels(Isa isa);
const MapKernels* map_kernels(Isa isa);
const WinogradKernels* winograd_kernels(Isa isa);

}  // namespace conrod::cpu::simd
