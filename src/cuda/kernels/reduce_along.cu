// A reduction whose elements lie together: X(kept, reduced), read STEP at a time.
#include "lanes.cuh"
#include "reduce.cuh"

KERNEL {
  begin();
  const Index kept = fn_min(row_of_thread(args), KEPT - 1);
  Total total = identity();
  const Index first = (Index(blockIdx.y) * LANES + lane()) * STEP;
  _Pragma("unroll 4") for (Index at = first; at < REDUCED; at += Index(gridDim.y) * LANES * STEP) {
    const X::Loaded x = X::load(args, {kept}, at);
    UNROLL for (int i = 0; i < STEP; i++) total = combine(total, x[i]);
  }
  total = across_lanes(total, [](Total a, Total b) { return combine(a, b); });
  if (lane() == 0 && row_of_thread(args) < KEPT) {
    finish(args, {Index(blockIdx.y)}, kept, Splat<T>{result_of(total, REDUCED)});
  }
}
