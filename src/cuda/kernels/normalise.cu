// Softmax and norms along each of the ROWS rows of X, which have COLUMNS elements.
// With CHUNKS above 0, each thread keeps its share of a row in that many vectors of registers.
#include "lanes.cuh"

enum { SOFTMAX, LOG_SOFTMAX, CENTRED_NORM, RMS_NORM };

using T = X::Value;

class Share {
 public:
  INLINE Share(const Args& args, Index row) : args(args), row_(row) {
    if constexpr (CHUNKS > 0) {
      for_each_chunk([&](int chunk, Index column) { x_[chunk] = X::load(args, {row}, column); });
    }
    if constexpr (EARLY) {
      for_each_chunk(
          [&](int chunk, Index column) { loaded_[chunk] = Epilogue::load(args, {row}, column); });
    }
  }

  /// Combines `term(x)` over the whole row.
  template <class Term, class Combine>
  INLINE T fold(T total, Term term, Combine combine) const {
    for_each_chunk([&](int chunk, Index column) {
      const X::Loaded x = read(chunk, column);
      UNROLL for (int i = 0; i < WIDTH; i++) total = combine(total, term(x[i]));
    });
    return across_lanes(total, combine);
  }

  template <class Term>
  INLINE T sum(Term term) const {
    return fold(0, term, [](T a, T b) { return a + b; });
  }

  template <class Result>
  INLINE void write(Result result) const {
    if (row_of_thread(args) >= ROWS) return;
    for_each_chunk([&](int chunk, Index column) {
      const X::Loaded x = read(chunk, column);
      Vector<T, WIDTH> y;
      UNROLL for (int i = 0; i < WIDTH; i++) y.at[i] = result(x[i]);
      finish(args, {row_}, column, y,
             EARLY ? loaded_[chunk] : Epilogue::load(args, {row_}, column));
    });
  }

 private:
  /// Scale and bias are fetched with the row, so that the sums hide their latency.
  static constexpr bool EARLY = CHUNKS > 0 && CHUNKS * sizeof(Epilogue::Loaded) <= 256;

  template <class Visit>
  INLINE void for_each_chunk(Visit visit) const {
    UNROLL for (int chunk = 0; chunk < CHUNKS; chunk++) {
      const Index column = (chunk * LANES + lane()) * WIDTH;
      if (column < COLUMNS) visit(chunk, column);
    }
    if constexpr (CHUNKS == 0) {
      for (Index column = lane() * WIDTH; column < COLUMNS; column += LANES * WIDTH)
        visit(0, column);
    }
  }

  INLINE X::Loaded read(int chunk, Index column) const {
    return CHUNKS > 0 ? x_[chunk] : X::load(args, {row_}, column);
  }

  const Args& args;
  const Index row_;
  X::Loaded x_[CHUNKS > 0 ? CHUNKS : 1];
  Epilogue::Loaded loaded_[EARLY ? CHUNKS : 1];
};

INLINE T power(T x) { return IS_HALF<Output::Stored> ? quick_exp2(LOG2_E * x) : fn_exp(x); }

KERNEL {
  begin();
  const Share row(args, fn_min(row_of_thread(args), ROWS - 1));
  if constexpr (KIND == SOFTMAX || KIND == LOG_SOFTMAX) {
    const T top = row.fold(
        lowest<T>(), [](T x) { return x; }, [](T a, T b) { return fn_max(a, b); });
    if constexpr (KIND == SOFTMAX) {
      const T scale = 1 / row.sum([&](T x) { return power(x - top); });
      row.write([&](T x) { return power(x - top) * scale; });
    } else {
      // The largest term is 1. Leaving it out keeps the digits of a logarithm that is nearly 0.
      const T below = row.sum([&](T x) { return x - top == 0 ? T(0) : power(x - top); });
      const T ties = row.sum([&](T x) { return T(x - top == 0); });
      const T shift = log1p(below + (ties - 1));
      row.write([&](T x) { return x - top - shift; });
    }
  } else {
    const T mean = KIND == CENTRED_NORM ? row.sum([](T x) { return x; }) / COLUMNS : 0;
    const T variance = row.sum([&](T x) { return (x - mean) * (x - mean); }) / COLUMNS;
    const T scale = 1 / fn_sqrt(variance + EPSILON);
    row.write([&](T x) { return (x - mean) * scale; });
  }
}
