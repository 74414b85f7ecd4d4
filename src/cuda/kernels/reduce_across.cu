// A reduction whose results lie together, as in a mean over the pixels of a channels-last image:
// X(reduced, kept). A block takes SPAN vectors of results, and its other threads share the
// elements.
#include "reduce.cuh"

constexpr int LANES = THREADS / SPAN;

KERNEL {
  __shared__ Vector<Total, WIDTH> partial[THREADS];
  const int lane = threadIdx.x / SPAN;
  const Index kept = (Index(blockIdx.x) * SPAN + threadIdx.x % SPAN) * WIDTH;
  Vector<Total, WIDTH> total;
  UNROLL for (Total& part : total.at) part = identity();
  begin();
  if (kept < KEPT) {
    const Index first = Index(blockIdx.y) * LANES + lane;
    _Pragma("unroll 8") for (Index at = first; at < REDUCED; at += Index(gridDim.y) * LANES) {
      const X::Loaded x = X::load(args, {at}, kept);
      UNROLL for (int i = 0; i < WIDTH; i++) total.at[i] = combine(total[i], x[i]);
    }
  }
  UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) partial[threadIdx.x] = total;
    __syncthreads();
    if (lane < half) {
      const Vector<Total, WIDTH> other = partial[threadIdx.x + half * SPAN];
      UNROLL for (int i = 0; i < WIDTH; i++) total.at[i] = combine(total[i], other[i]);
    }
  }
  if (lane != 0 || kept >= KEPT) return;
  Vector<T, WIDTH> result;
  UNROLL for (int i = 0; i < WIDTH; i++) result.at[i] = result_of(total[i], REDUCED);
  finish(args, {Index(blockIdx.y)}, kept, result);
}
