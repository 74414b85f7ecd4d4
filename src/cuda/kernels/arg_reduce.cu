// The position of the LARGEST, or else smallest, element in each of the ROWS rows of COLUMNS in X.
// Of equal ones it is the first, or the LAST.
#include "lanes.cuh"

struct Entry {
  X::Value value;
  /// -1 for no entry.
  Index position;
};

INLINE Entry better(const Entry& a, const Entry& b) {
  if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
  // As in numpy, a NaN is both the largest and the smallest element.
  const bool a_nan = a.value != a.value, b_nan = b.value != b.value;
  if (a_nan != b_nan) return a_nan ? a : b;
  if (!a_nan && a.value != b.value) return (a.value > b.value) == LARGEST ? a : b;
  return (a.position > b.position) == LAST ? a : b;
}

KERNEL {
  begin();
  const Index row = fn_min(row_of_thread(args), ROWS - 1);
  Entry best = {0, -1};
  for (Index at = lane(); at < COLUMNS; at += LANES)
    best = better(best, {X::load(args, {row}, at)[0], at});
  best = across_lanes(best, [](const Entry& a, const Entry& b) { return better(a, b); });
  if (lane() == 0 && row_of_thread(args) < ROWS)
    finish(args, {}, row, Splat<long long>{best.position});
}
