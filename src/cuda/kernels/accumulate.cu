// Running sums or, with PRODUCT, products along each of the ROWS rows of COLUMNS in X. They may be
// EXCLUSIVE, and in REVERSE. Each of a row's LANES threads takes one stretch of it.
#include "lanes.cuh"

using T = X::Value;

INLINE T combine(T a, T b) { return PRODUCT ? fn_mul(a, b) : fn_add(a, b); }

KERNEL {
  __shared__ T totals[THREADS];
  begin();
  const Index row = fn_min(row_of_thread(args), ROWS - 1);
  const Index first = lane() * over_up(COLUMNS, LANES);
  const Index end = fn_min(first + over_up(COLUMNS, LANES), COLUMNS);
  const auto column = [&](Index at) { return REVERSE ? COLUMNS - 1 - at : at; };

  T total = PRODUCT;
  if constexpr (LANES > 1) {
    for (Index at = first; at < end; at++)
      total = combine(total, X::load(args, {row}, column(at))[0]);
    for (int distance = 1;; distance *= 2) {
      totals[threadIdx.x] = total;
      __syncthreads();
      if (distance == LANES) break;
      if (lane() >= distance) total = combine(totals[threadIdx.x - distance], total);
      __syncthreads();
    }
    total = lane() > 0 ? totals[threadIdx.x - 1] : T(PRODUCT);
  }
  if (row_of_thread(args) >= ROWS) return;
  for (Index at = first; at < end; at++) {
    const T next = combine(total, X::load(args, {row}, column(at))[0]);
    finish(args, {row}, column(at), Splat<T>{EXCLUSIVE ? total : next});
    total = next;
  }
}
