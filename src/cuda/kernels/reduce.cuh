// What the two reduction kernels share. Each of KEPT results combines REDUCED elements by KIND, an
// `op::Reduce::Kind`. A grid of several layers splits the elements, and gives partial results.
#pragma once

#include "kernel.cuh"

enum { SUM, MEAN, PRODUCT, MINIMUM, MAXIMUM };

using T = X::Value;
/// A mean of small integers must not wrap on the way.
using Total = Choose<KIND == MEAN && sizeof(T) < 8 && !IS_FLOAT<T>, long long, T>::Type;

INLINE Total identity() {
  return KIND == MINIMUM ? highest<T>() : KIND == MAXIMUM ? lowest<T>() : T(KIND == PRODUCT);
}

INLINE Total combine(Total a, Total b) {
  if (KIND == MINIMUM) return fn_min(a, b);
  if (KIND == MAXIMUM) return fn_max(a, b);
  return KIND == PRODUCT ? fn_mul(a, b) : fn_add(a, b);
}

INLINE T result_of(Total total, Index count) {
  return T(KIND == MEAN ? fn_div(total, Total(count)) : total);
}
