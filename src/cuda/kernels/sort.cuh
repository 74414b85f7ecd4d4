// Sorting within a block, whose THREADS are a power of two.
#pragma once

#include "lanes.cuh"

/// An unsigned number that orders as `x` does. NaN is the largest, and the two zeros are equal.
template <class T>
INLINE auto order_key(T x) {
  using Key = typename Choose<sizeof(T) == 8, u64, u32>::Type;
  constexpr Key SIGN = Key(1) << (8 * sizeof(Key) - 1);
  if constexpr (IS_FLOAT<T>) {
    const Key bits = x == 0 ? 0 : fn_bitcast<Key>(x);
    return x != x ? ~Key(0) : (bits & SIGN) != 0 ? ~bits : bits | SIGN;
  } else {
    return IS_SIGNED<T> ? Key(x) ^ SIGN : Key(x);
  }
}

/// Each thread gives an entry, and gets the one whose place is its own number.
template <class Entry, class Precedes>
INLINE Entry sort_block(Entry entry, Precedes precedes) {
  __shared__ Entry exchange[THREADS];
  ROLLED for (int run = 2; run <= THREADS; run *= 2) {
    const auto settle = [&](int distance, const Entry& other) {
      const bool keeps_first = ((threadIdx.x & distance) == 0) == ((threadIdx.x & run) == 0);
      if (precedes(other, entry) == keeps_first) entry = other;
    };
    ROLLED for (int distance = run / 2; distance >= 32; distance /= 2) {
      exchange[threadIdx.x] = entry;
      __syncthreads();
      settle(distance, exchange[threadIdx.x ^ distance]);
      __syncthreads();
    }
    UNROLL for (int distance = 16; distance > 0; distance /= 2) {
      if (distance < run) settle(distance, from_other_lane(entry, distance));
    }
  }
  return entry;
}
