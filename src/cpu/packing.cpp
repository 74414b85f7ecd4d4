#include "cpu/packing.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace conrod::cpu {
namespace {

/// The rows of a panel that one pass covers, so that it and the next fit the second-level cache.
constexpr int64_t kMostDepth = 1024;

/// Weights of more floats do not stay in the cache.
constexpr int64_t kCachedFloats = 64 << 10;

constexpr auto kAdjacent = [] {
  std::array<int64_t, kMostDepth> offsets{};
  std::iota(offsets.begin(), offsets.end(), 0);
  return offsets;
}();

}  // namespace

std::vector<int64_t> offsets_of(const Loops& loops) {
  check_memory(loops.count(), sizeof(int64_t));
  std::vector<int64_t> offsets(loops.count());
  for (int64_t at = 0; at < loops.count(); ++at) offsets[at] = loops.offset(at);
  return offsets;
}

Packing::Packing(const simd::ProductKernels& kernels, int64_t depth, int64_t columns,
                 std::optional<int> panel_vectors)
    : kernels_(kernels),
      depth_(depth),
      columns_(columns),
      panel_width_(int64_t{kernels_.lanes} * panel_vectors.value_or(kernels_.panel_vectors)),
      unit_(tiled() ? panel_width_ : simd::kMaxLanes),
      strips_{ceil_div(columns, unit_), ceil_div(columns, simd::kMaxPanel)} {}

Packing Packing::shared_by(int threads) const {
  constexpr int64_t kLeastWidth = 32;
  Packing shared = *this;
  if (size() > kCachedFloats) {
    shared.strips_.count =
        std::max(strips(), std::min(round_up(strips(), threads), columns_ / kLeastWidth));
  }
  return shared;
}

Packing Packing::with_depth(int64_t depth) const {
  Packing other = *this;
  other.depth_ = depth;
  return other;
}

int64_t Packing::size() const { return checked_mul(depth_, round_up(columns_, kernels_.lanes)); }

int64_t Packing::first_column(int64_t strip) const {
  return std::min(columns_, strips_.first(strip) * unit_);
}

int64_t Packing::width(int64_t strip) const {
  return first_column(strip + 1) - first_column(strip);
}

int64_t Packing::padded_width(int64_t strip) const {
  return round_up(width(strip), kernels_.lanes);
}

void Packing::pack(const float* from, const Loops& rows, int64_t column_step, int64_t strip,
                   float* to) const {
  const int64_t end = width(strip);
  for (int64_t column = 0; column < end; column += panel_width()) {
    const int64_t columns = std::min(panel_width(), end - column);
    const int64_t pitch = round_up(columns, kernels_.lanes);
    if (pitch > columns) std::fill_n(to, depth_ * pitch, 0.F);
    rows.for_runs(0, depth_, [&](int64_t row, int64_t count) {
      copy_matrix(sizeof(float),
                  {from + rows.offset(row) + column * column_step, rows.step(), column_step},
                  {to + row * pitch, pitch, 1}, count, columns);
    });
    to += depth_ * pitch;
  }
}

void Packing::multiply(const Rows& rows, int64_t strip, const float* weights,
                       const simd::Sink& sink) const {
  const int64_t columns = width(strip);
  for (int64_t column = 0; column < columns; column += panel_width()) {
    multiply_panel(rows, weights + column * depth_, std::min(panel_width(), columns - column),
                   sink.at(0, column));
  }
}

void Packing::multiply_panel(const Rows& rows, const float* weights, int64_t columns,
                             const simd::Sink& sink) const {
  const int64_t pitch = (columns + kernels_.lanes - 1) & -kernels_.lanes;
  if (tiled()) {
    return kernels_.multiply({nullptr, rows.count, rows.shift, rows.offsets, rows.depth,
                              weights + rows.first_depth * pitch, columns, sink, rows.tiling});
  }
  // The zeros move no pass's ends, so leaving them out changes no digit.
  const int64_t step =
      rows.depth <= kMostDepth
          ? kMostDepth
          : round_up(ceil_div(rows.depth, ceil_div(rows.depth, kMostDepth)), kernels_.depth_lanes);
  const bool adjacent = rows.offsets == nullptr;
  int64_t start = 0;
  do {
    const int64_t end = std::min(start + step, rows.depth);
    const int64_t first = std::clamp(rows.leading_zeros, start, end);
    const int64_t depth = std::clamp(rows.depth - rows.trailing_zeros, first, end) - first;
    kernels_.multiply({rows.starts, rows.count, rows.shift + (adjacent ? first : 0),
                       adjacent ? kAdjacent.data() : rows.offsets + first, depth,
                       weights + (rows.first_depth + first) * pitch, columns,
                       sink.partial(start == 0, end == rows.depth)});
    start = end;
  } while (start < rows.depth);
}

double Packing::cycles(int64_t rows) const {
  // Tile registers could do 16, but wait for the second-level cache.
  const double products_per_cycle = tiled() ? 10 : 2;
  return static_cast<double>(tiled() ? round_up(rows, simd::kTileSide) : rows) *
         static_cast<double>(size()) / (kernels_.lanes * kernels_.depth_lanes) / products_per_cycle;
}

int64_t Packing::block_rows() const {
  // Weights that do not stay in the cache should be fetched as seldom as can be.
  if (size() > kCachedFloats) return kMostBlockRows;
  return std::clamp<int64_t>(kCachedFloats / 2 / (depth_ + columns_), 96, kMostBlockRows);
}

double with_streaming(double cycles, int64_t floats) {
  constexpr double kFloatsPerCycle = 1.5;
  const double streaming = static_cast<double>(floats) / kFloatsPerCycle;
  return std::max(cycles, streaming) + std::min(cycles, streaming) / 4;
}

}  // namespace conrod::cpu
