#pragma once

#include <cstdint>

#include "base/error.h"

namespace conrod {

/// For a non-negative `a` and a positive `b`.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

constexpr int64_t floor_div(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  CONROD_CHECK(!__builtin_add_overflow(a, b, &sum), "a size overflows 64 bits: {} + {}", a, b);
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  CONROD_CHECK(!__builtin_mul_overflow(a, b, &product), "a size overflows 64 bits: {} * {}", a, b);
  return product;
}

}  // namespace conrod
