// What the two implicit matrix products share. Rows are output pixels and columns are output
// channels. One step along the depth takes ROW_BYTES of the input channels of one filter tap.
//
//   ELEMENT                         the activations' type: 16-bit floats, or bytes by signed bytes
//   ROWS, COLUMNS, PACKED_COLUMNS   the product's size, and the columns in one step's weights
//   CHANNEL_BLOCKS                  the steps that one tap takes
//   IM2COL                          whether rows are windows
//   OUT, SIZE, STRIDE, DILATION, BEFORE   the window, as in window.cu
//   BOX                             the positions that rows run over
//   WEIGHTS, SHIFTS, SCALES         the inputs that hold the packed weights, and a float for each
//                                   column. Sums of floats start from their shift. Sums of bytes
//                                   are scaled and shifted at the end, if they are SCALED
//   SLABS, OWN_N                    a warp holds SLABS times 16 rows of OWN_N columns
//   EARLY                           the epilogue's operands are fetched before the products
//
// Within 32 columns, the weights' row 8j + 2q + e holds column 8q + 2j + e, which gives each thread
// eight adjacent columns.
#pragma once

#include "kernel.cuh"

using Element = ELEMENT;
using Sum = Choose<IS_HALF<Element>, float, int>::Type;

constexpr int PLANE_TAPS = SIZE(1) * SIZE(2);
constexpr u64 STEP_BYTES = u64(PACKED_COLUMNS) * ROW_BYTES;

INLINE Pixel pixel_of(const Args& args, u32 row) {
  const u32 line = row / u32(BOX(2)), plane = line / u32(BOX(1));
  return {int(row % u32(BOX(2))), int(line % u32(BOX(1))), int(plane % u32(BOX(0))),
          int(plane / u32(BOX(0)))};
}

/// Where the window of a row starts in the input.
INLINE Pixel corner_of(const Args& args, u32 row) {
  const Pixel p = pixel_of(args, row);
  return {int(p.w * STRIDE(2) - BEFORE(2)), int(p.h * STRIDE(1) - BEFORE(1)),
          int(p.d * STRIDE(0) - BEFORE(0)), p.n};
}

INLINE const float* per_column(const Args& args, int input) {
  return static_cast<const float*>(args.input[input]);
}

/// A thread's part of a tile: RUNS runs of eight columns, in each of LINES rows.
struct Sums {
  static constexpr int LINES = 2 * SLABS, RUNS = OWN_N / 32;
  Sum at[SLABS][OWN_N / 2];

  /// `column` is the warp's first. Of the sums that share a result, only one is `shifted`.
  INLINE Sums(const Args& args, u32 column, bool shifted) {
    const float* shifts = per_column(args, SHIFTS) + column + threadIdx.x % 4 * 8;
    UNROLL for (int i = 0; i < RUNS * 8; i += 4) {
      const bool loads = IS_HALF<Element> && shifted;
      const float4 four = loads ? load_in_order(shifts + i / 8 * 32 + i % 8) : float4{};
      const float values[4] = {four.x, four.y, four.z, four.w};
      UNROLL for (int j = 0; j < LINES * 4; j++) {
        (*this)(j / 4, i / 8, i % 8 + j % 4) = Sum(values[j % 4]);
      }
    }
    if (SCALED && threadIdx.x % 32 < RUNS) {
      prefetch_line(per_column(args, SHIFTS) + column + threadIdx.x % 32 * 32);
      prefetch_line(per_column(args, SCALES) + column + threadIdx.x % 32 * 32);
    }
  }

  INLINE Sum& operator()(int line, int run, int i) {
    return at[line / 2][run * 16 + i / 2 * 4 + line % 2 * 2 + i % 2];
  }
};

/// Turns the sums of WIDTH columns into what the formula starts from.
class Scaling {
 public:
  INLINE Scaling(const Args& args, int column) {
    if constexpr (SCALED) {
      scales_ = *reinterpret_cast<const Vector<float, WIDTH>*>(per_column(args, SCALES) + column);
      shifts_ = *reinterpret_cast<const Vector<float, WIDTH>*>(per_column(args, SHIFTS) + column);
    }
  }

  INLINE auto operator()(const Vector<Sum, WIDTH>& sums) const {
    Vector<Choose<SCALED, float, Sum>::Type, WIDTH> values;
    UNROLL for (int i = 0; i < WIDTH; i++) {
      if constexpr (SCALED) {
        values.at[i] = float(sums[i]) * scales_[i] + shifts_[i];
      } else {
        values.at[i] = sums[i];
      }
    }
    return values;
  }

 private:
  Vector<float, WIDTH> scales_, shifts_;
};

/// Finishes a tile straight from the registers that summed it.
class DirectEnding {
 public:
  /// `column` is the warp's first, and `row_of(line)` is this thread's, or -1 if it is not stored.
  template <class RowOf>
  INLINE DirectEnding(u32 column, RowOf row_of) : column_(column + threadIdx.x % 4 * 8) {
    UNROLL for (int line = 0; line < Sums::LINES; line++) rows_[line] = row_of(line);
  }

  INLINE void fetch_early(const Args& args) {
    UNROLL for (int line = 0; line < Sums::LINES * EARLY; line++) {
      UNROLL for (int run = 0; run < Sums::RUNS; run++) fetch(args, line, run);
    }
  }

  INLINE void store(const Args& args, Sums& sums) {
    // A scaling serves a run in every line. Without one, a line at a time writes longer stretches.
    constexpr int OUTER = SCALED ? Sums::RUNS : Sums::LINES;
    constexpr int INNER = SCALED ? Sums::LINES : Sums::RUNS;
    UNROLL for (int outer = 0; outer < OUTER; outer++) {
      const Scaling scaled(args, column_ + outer * 32);
      UNROLL for (int inner = 0; inner < INNER * !EARLY; inner++) {
        fetch(args, SCALED ? inner : outer, SCALED ? outer : inner);
      }
      UNROLL for (int inner = 0; inner < INNER; inner++) {
        const int line = SCALED ? inner : outer, run = SCALED ? outer : inner;
        Vector<Sum, WIDTH> values;
        UNROLL for (int i = 0; i < WIDTH; i++) values.at[i] = sums(line, run, i);
        if (is_stored(line, run))
          finish(args, {rows_[line]}, column_ + run * 32, scaled(values), loaded_[line][run]);
      }
    }
  }

 private:
  INLINE bool is_stored(int line, int run) const {
    return rows_[line] >= 0 && (COLUMNS % TILE_N == 0 || column_ + run * 32 < COLUMNS);
  }
  INLINE void fetch(const Args& args, int line, int run) {
    if (is_stored(line, run))
      loaded_[line][run] = Epilogue::load(args, {rows_[line]}, column_ + run * 32);
  }

  const int column_;
  int rows_[Sums::LINES];
  Epilogue::Loaded loaded_[Sums::LINES][Sums::RUNS];
};
