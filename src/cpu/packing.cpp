#include "cpu/packing.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace conrod::cpu {
namespace {

/// The rows of a panel that one pass covers, so that it and the next fit the second-level cache.
constexpr int64_t kMostDepth = 1024;

}  // namespace

Cut balanced_cut(int64_t length, int64_t most, int64_t tasks, double overhead, int threads) {
  const auto time = [&](const Cut& cut) {
    const double items = static_cast<double>(length) / static_cast<double>(cut.count);
    return static_cast<double>(ceil_div(cut.count * tasks, threads)) * (items + overhead);
  };
  Cut best = {length, ceil_div(length, std::max<int64_t>(most, 1))};
  const int64_t last = std::min(length, best.count + threads - 1);
  for (Cut cut = best; cut.count <= last; ++cut.count) {
    if (time(cut) < time(best)) best = cut;
  }
  return best;
}

Rows Rows::dense(const float* const* starts, int64_t count, int64_t length) {
  static constexpr int64_t kStart = 0;
  return {starts, count, 0, &kStart, 1, length};
}

Packing::Packing(const Machine& machine, int64_t depth, int64_t columns,
                 std::optional<int> panel_vectors)
    : kernels_(machine.product),
      depth_(depth),
      columns_(columns),
      panel_width_(int64_t{kernels_.lanes} * panel_vectors.value_or(kernels_.panel_vectors)),
      strips_{ceil_div(columns, simd::kMaxLanes), ceil_div(columns, simd::kMaxPanel)} {}

int64_t Packing::size() const { return checked_mul(depth_, round_up(columns_, kernels_.lanes)); }

int64_t Packing::first_column(int64_t strip) const {
  return std::min(columns_, strips_.first(strip) * simd::kMaxLanes);
}

int64_t Packing::width(int64_t strip) const {
  return first_column(strip + 1) - first_column(strip);
}

int64_t Packing::padded_width(int64_t strip) const {
  return round_up(width(strip), kernels_.lanes);
}

void Packing::pack(const float* from, const Loops& rows, int64_t column_step, int64_t strip,
                   float* to) const {
  const int64_t end = first_column(strip + 1);
  for (int64_t column = first_column(strip); column < end; column += panel_width()) {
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
  weights += rows.first_depth * pitch;
  const int64_t depth = rows.segments * rows.length;
  if (depth <= kMostDepth) {
    return kernels_.multiply({rows.starts, rows.count, rows.shift, rows.offsets, rows.segments,
                              rows.length, weights, columns, sink});
  }
  // Each pass takes several short segments, or a part of a long one.
  const Cut parts = {rows.length, ceil_div(rows.length, kMostDepth)};
  const Cut bunches = {rows.segments, ceil_div(rows.segments, kMostDepth / parts.largest())};
  const int64_t passes = bunches.count * parts.count;
  for (int64_t pass = 0; pass < passes; ++pass) {
    const int64_t bunch = pass / parts.count;
    const int64_t part = pass % parts.count;
    kernels_.multiply({rows.starts, rows.count, rows.shift + parts.first(part),
                       rows.offsets + bunches.first(bunch), bunches.size(bunch), parts.size(part),
                       weights, columns, sink.partial(pass == 0, pass + 1 == passes)});
    weights += bunches.size(bunch) * parts.size(part) * pitch;
  }
}

double Packing::cycles(int64_t rows) const {
  constexpr double kProductsPerCycle = 2;
  return static_cast<double>(rows) * static_cast<double>(size()) / kernels_.lanes /
         kProductsPerCycle;
}

int64_t Packing::block_rows() const {
  constexpr int64_t kCachedFloats = 64 << 10;
  return size() <= kCachedFloats ? 96 : kMostBlockRows;
}

double with_streaming(double cycles, int64_t floats) {
  constexpr double kFloatsPerCycle = 1.5;
  const double streaming = static_cast<double>(floats) / kFloatsPerCycle;
  return std::max(cycles, streaming) + std::min(cycles, streaming) / 4;
}

}  // namespace conrod::cpu
