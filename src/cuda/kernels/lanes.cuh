// Combining values among the LANES neighbouring threads that share a row. LANES is a power of two,
// and above 32 it is the whole block. Every thread of the block must take part.
#pragma once

#include "kernel.cuh"

template <class T>
INLINE T from_other_lane(T value, int distance) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  UNROLL for (u32& word : words) word = __shfl_xor_sync(~0U, word, distance);
  memcpy(&value, words, sizeof value);
  return value;
}

template <class T, class Combine>
INLINE T across_lanes(T value, Combine combine) {
  UNROLL for (int distance = (LANES < 32 ? LANES : 32) / 2; distance > 0; distance /= 2) {
    value = combine(value, from_other_lane(value, distance));
  }
  if constexpr (LANES > 32) {
    __shared__ T of_warp[(LANES + 31) / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    UNROLL for (int warp = 1; warp < LANES / 32; warp++) value = combine(value, of_warp[warp]);
  }
  return value;
}

INLINE Index lane() { return threadIdx.x % LANES; }
INLINE Index row_of_thread(const Args& args) { return over(thread_number(args), LANES); }
