// Softmax, normalisation and extremes of lines that lie side by side.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/band.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

/// A vector's place in a band.
struct Cell {
  int64_t row, column, lanes;

  HWY_INLINE Vec read(const Band& band) const {
    return load(band.in + row * band.rows.step + column, lanes);
  }
  HWY_INLINE float* out(const Band& band) const { return band.out + row * band.out_pitch + column; }
};

/// Folds `term(cell)` down each column.
template <Fold Kind, class Term>
HWY_INLINE void fold_columns(const Band& band, float* totals, Term term) {
  for (int64_t column = 0; column < band.columns; column += kLanes)
    store(identity<Kind>(), totals + column);
  for (int64_t row = 0; row < band.rows.count;) {
    const bool has_four = row + 4 <= band.rows.count;
    for_vectors(band.columns, [&](int64_t column, int64_t lanes) HWY_ATTR {
      const auto at = [&](int below) HWY_ATTR { return term(Cell{row + below, column, lanes}); };
      Vec more = at(0);
      if (has_four) more = combine<Kind>(combine<Kind>(more, at(1)), combine<Kind>(at(2), at(3)));
      store(combine<Kind>(load(totals + column), more), totals + column);
    });
    row += has_four ? 4 : 1;
  }
}

template <class Result>
HWY_INLINE void fill(const Band& band, Result result) {
  for (int64_t row = 0; row < band.rows.count; ++row) {
    for_vectors(band.columns, [&](int64_t column, int64_t lanes) HWY_ATTR {
      const Cell cell = {row, column, lanes};
      store(result(cell), cell.out(band), lanes);
    });
  }
}

// These take the band by value, or each store would make them read it again.

void moments(Band band, bool centre, float* means, float* squares) {
  if (centre) fold_columns<Fold::Sum>(band, means, [&](Cell at) HWY_ATTR { return at.read(band); });
  const Vec count = splat(static_cast<float>(band.rows.count));
  for (int64_t column = 0; column < band.columns; column += kLanes)
    store(centre ? load(means + column) / count : zero(), means + column);
  fold_columns<Fold::Sum>(band, squares, [&](Cell at) HWY_ATTR {
    const Vec deviation = at.read(band) - load(means + at.column);
    return deviation * deviation;
  });
}

void standardise(Band band, const float* means, const float* factors) {
  fill(band, [&](Cell at) HWY_ATTR {
    return (at.read(band) - load(means + at.column)) * load(factors + at.column);
  });
}

void softmax(Band band, float* largest, float* sums) {
  fold_columns<Fold::Max>(band, largest, [&](Cell at) HWY_ATTR { return at.read(band); });
  fold_columns<Fold::Sum>(band, sums, [&](Cell at) HWY_ATTR {
    const Vec power = quick_exp(at.read(band) - load(largest + at.column));
    store(power, at.out(band), at.lanes);
    return power;
  });
  for (int64_t column = 0; column < band.columns; column += kLanes)
    store(splat(1) / load(sums + column), sums + column);
  fill(band,
       [&](Cell at) HWY_ATTR { return load(at.out(band), at.lanes) * load(sums + at.column); });
}

void find_extremes(Band band, bool largest, bool last, float* rows) {
  const Vec sign = splat(largest ? 1 : -1);
  const int64_t first = last ? band.rows.count - 1 : 0;
  for_vectors(band.columns, [&](int64_t column, int64_t lanes) HWY_ATTR {
    Vec best = splat(-kInfinity);
    Vec found = splat(static_cast<float>(first));
    for (int64_t done = 0; done < band.rows.count; ++done) {
      const int64_t row = last ? first - done : done;
      const Vec x = Cell{row, column, lanes}.read(band) * sign;
      // A NaN beats any number, and nothing beats it.
      const auto beats = hn::Not(hn::Or(x <= best, hn::IsNaN(best)));
      best = hn::IfThenElse(beats, x, best);
      found = hn::IfThenElse(beats, splat(static_cast<float>(row)), found);
    }
    store(found, rows + column);
  });
}

constexpr BandKernels kTable = {moments, standardise, softmax, find_extremes};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const BandKernels* band_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
