#include "cpu/factor.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "cpu/tiles.h"

namespace conrod::cpu {
namespace {

static_assert(Factor::kMostRows >= simd::kMaxPanel, "a strip's columns are narrowed as rows");

Packing factor_packing(const Machine& machine, bool halves, int64_t depth, int64_t columns) {
  if (!halves) return {machine, depth, columns};
  const simd::ProductKernels& kernels = machine.tiles->halves;
  return {kernels, padded_words(kernels, ceil_div(depth, 2)), columns};
}

}  // namespace

Factor::Factor(const Machine& machine, bool halves, simd::Span depth, simd::Span columns)
    : halves_(halves ? machine.halves : nullptr),
      depth_(depth),
      column_step_(columns.step),
      packing_(factor_packing(machine, halves, depth.count, columns.count)),
      rows_({packing_.depth()}, {{halves ? 1 : depth.step}}, {0}),
      pitch_(tile_pitch(packing_.depth())) {}

void Factor::pack(const float* from, float* packed, float* spare) const {
  for (int64_t strip = 0; strip < packing_.strips(); ++strip) {
    const int64_t column = packing_.first_column(strip);
    float* to = packed + packing_.offset(strip);
    if (halves_ == nullptr) {
      packing_.pack(from + column * column_step_, rows_, column_step_, strip, to);
    } else if (depth_.step == 1) {
      halves_->narrow({from + column * column_step_, column_step_, packing_.width(strip),
                       depth_.count, spare, pitch_, packing_.depth()});
      packing_.pack(spare, rows_, pitch_, strip, to);
    } else {
      pair_rows(from + column * column_step_, strip, to);
    }
  }
}

void Factor::pair_rows(const float* from, int64_t strip, float* to) const {
  for (int64_t column = 0; column < packing_.width(strip); column += packing_.panel_width()) {
    const int64_t columns = std::min(packing_.panel_width(), packing_.width(strip) - column);
    const auto row = [&](int64_t number) {
      return number < depth_.count ? from + number * depth_.step + column * column_step_ : nullptr;
    };
    for (int64_t word = 0; word < packing_.depth(); ++word) {
      halves_->pair({row(2 * word), row(2 * word + 1), column_step_, columns, to, 1});
      to += round_up(columns, simd::kMaxLanes);
    }
  }
}

void Factor::multiply(const float* in, simd::Span rows, const float* packed, const simd::Sink& sink,
                      float* spare) const {
  if (halves_ != nullptr) {
    halves_->narrow({in, rows.step, rows.count, depth_.count, spare, pitch_, packing_.depth()});
    in = spare;
    rows.step = pitch_;
  }
  std::array<const float*, kMostRows> starts;
  for (int64_t row = 0; row < rows.count; ++row) starts[row] = in + row * rows.step;
  Rows left = {starts.data(), rows.count, packing_.depth()};
  Tiler tiler(pitch_, tile_run(packing_.depth()));
  if (packing_.tiled()) tiler.cover(left);
  for (int64_t strip = 0; strip < packing_.strips(); ++strip) {
    packing_.multiply(left, strip, packed + packing_.offset(strip),
                      sink.at(0, packing_.first_column(strip)));
  }
}

}  // namespace conrod::cpu
