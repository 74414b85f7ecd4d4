// The order in which ArgReduce and TopK rank elements: the LARGEST first or else the smallest.
#pragma once

#include "kernel.cuh"

struct Entry {
  X::Value value;
  Index position;
};

/// NaN counts as the largest value.
INLINE bool exceeds(X::Value a, X::Value b) { return a > b || (a != a && b == b); }

/// Of equal values the earlier comes first, or with `last` the later. A position of -1 is no entry.
INLINE bool precedes(const Entry& a, const Entry& b, bool last = false) {
  if (a.position < 0 || b.position < 0) return a.position >= 0;
  if (exceeds(a.value, b.value)) return LARGEST;
  if (exceeds(b.value, a.value)) return !LARGEST;
  return last ? a.position > b.position : a.position < b.position;
}
