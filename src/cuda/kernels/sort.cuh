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

/// Each thread gives an entry, and gets the one whose place is its own number. A barrier must
/// lie between two calls.
template <class Entry, class Precedes>
INLINE Entry sort_block(Entry entry, Precedes precedes) {
  // The two halves take turns, so that one barrier an exchange is enough.
  __shared__ Entry exchange[2][THREADS];
  int turn = 0;
  UNROLL for (int run = 2; run <= THREADS; run *= 2) {
    UNROLL for (int distance = run / 2; distance > 0; distance /= 2) {
      Entry other;
      if (distance < 32) {
        other = from_other_lane(entry, distance);
      } else {
        exchange[turn][threadIdx.x] = entry;
        __syncthreads();
        other = exchange[turn][threadIdx.x ^ distance];
        turn ^= 1;
      }
      const bool keeps_first = ((threadIdx.x & distance) == 0) == ((threadIdx.x & run) == 0);
      entry = precedes(other, entry) == keeps_first ? other : entry;
    }
  }
  return entry;
}
