// The first K elements, in order, of each row of COLUMNS in X: to Output and Positions.
//
// Each thread ranks one element by counting those before it, and a block stops as soon as all of
// its elements are out of the running. No pass depends on another, so one launch does it all.
#include "order.cuh"

KERNEL {
  __shared__ X::Value tile[THREADS];
  Index row = blockIdx.x;
  const Index position = peel(row, over_up(COLUMNS, THREADS)) * THREADS + threadIdx.x;
  begin();
  const auto read = [&](Index at) { return X::load(args, {row}, fn_min(at, COLUMNS - 1))[0]; };
  const Entry own = {read(position), position};
  Index rank = position < COLUMNS ? 0 : K;
  for (Index first = 0; first < COLUMNS && __syncthreads_or(rank < K); first += THREADS) {
    tile[threadIdx.x] = read(first + threadIdx.x);
    __syncthreads();
    const int count = int(fn_min(COLUMNS - first, Index(THREADS)));
    for (int i = 0; i < count && rank < K; i++) rank += precedes({tile[i], first + i}, own);
  }
  if (rank >= K) return;
  finish(args, {row}, rank, Splat<X::Value>{own.value});
  Positions::store(args, {row}, rank, {position});
}
