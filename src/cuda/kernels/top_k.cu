// The K LARGEST, or else smallest, elements of each row of COLUMNS in X: to Output and Positions.
//
// Each thread ranks one element by counting those before it, and a block stops as soon as all of
// its elements are out of the running. No pass depends on another, so one launch does it all.
#include "kernel.cuh"

/// NaN counts as the largest value.
INLINE bool exceeds(X::Value a, X::Value b) { return (a > b) | ((a != a) & (b == b)); }

KERNEL {
  __shared__ X::Value tile[THREADS];
  Index row = blockIdx.x;
  const Index position = peel(row, over_up(COLUMNS, THREADS)) * THREADS + threadIdx.x;
  begin();
  const auto read = [&](Index at) { return X::load(args, {row}, fn_min(at, COLUMNS - 1))[0]; };
  const X::Value own = read(position);
  Index rank = position < COLUMNS ? 0 : K;
  for (Index first = 0; first < COLUMNS && __syncthreads_or(rank < K); first += THREADS) {
    tile[threadIdx.x] = read(first + threadIdx.x);
    __syncthreads();
    const int count = int(fn_min(COLUMNS - first, Index(THREADS)));
    if (rank >= K) continue;
    _Pragma("unroll 16") for (int i = 0; i < count; i++) {
      const bool sooner = LARGEST ? exceeds(tile[i], own) : exceeds(own, tile[i]);
      const bool later = LARGEST ? exceeds(own, tile[i]) : exceeds(tile[i], own);
      rank += sooner | (!later & (first + i < position));
    }
  }
  if (rank >= K) return;
  finish(args, {row}, rank, Splat<X::Value>{own});
  Positions::store(args, {row}, rank, {position});
}
