// Resampling along one axis: Output(row, column) is a weighted sum of X(row, column), moved along
// that axis of AXIS_SIZE and AXIS_STRIDE. Each of TAPS has an index and a weight for each row.
#include "kernel.cuh"

template <class Indices, class Weights>
struct Tap {
  static INLINE long long index(const Args& args, Index row) {
    return Indices::load(args, {row}, 0)[0];
  }
  static INLINE float weight(const Args& args, Index row) {
    return Weights::load(args, {row}, 0)[0];
  }
};

/// Each kind of load is issued for all taps at once, so that their latencies overlap.
template <class... Taps>
INLINE Vector<float, WIDTH> weighted_sum(const Args& args, Index row, Index column) {
  constexpr int COUNT = sizeof...(Taps);
  const long long indices[] = {Taps::index(args, row)...};
  const float weights[] = {Taps::weight(args, row)...};
  Index positions[COUNT];
  UNROLL for (int tap = 0; tap < COUNT; tap++) {
    if (!resolve(args, indices[tap], AXIS_SIZE, positions[tap])) return {};
  }
  Vector<float, WIDTH> sums;
  UNROLL for (int tap = 0; tap < COUNT; tap++) {
    const X::Loaded x = X::load(args, {row}, column, positions[tap] * AXIS_STRIDE);
    UNROLL for (int i = 0; i < WIDTH; i++) {
      sums.at[i] = tap == 0 ? x[i] * weights[tap] : sums[i] + x[i] * weights[tap];
    }
  }
  return sums;
}

KERNEL {
  Index row = thread_number(args);
  const Index column = peel(row, over_up(COLUMNS, WIDTH)) * WIDTH;
  begin();
  if (row < ROWS) finish(args, {row}, column, weighted_sum<TAPS>(args, row, column));
}
