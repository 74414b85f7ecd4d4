// The scalar functions of formulas, one for each `ir::Fn`. 16-bit floats arrive as float.
#pragma once

#include "intrinsics.cuh"

template <class A, class B>
constexpr bool SAME = false;
template <class A>
constexpr bool SAME<A, A> = true;
template <class T>
constexpr bool IS_FLOAT = SAME<T, float> || SAME<T, double>;
template <class T>
constexpr bool IS_HALF = SAME<T, half> || SAME<T, bfloat>;
template <class T>
constexpr bool IS_SIGNED = T(-1) < T(0);

constexpr float LOG2_E = 1.44269504088896341f;

template <class T>
INLINE T highest() {
  if constexpr (IS_FLOAT<T>) {
    return T(__uint_as_float(0x7f800000));
  } else {
    return T(~0ULL >> (64 - 8 * sizeof(T) + IS_SIGNED<T>));
  }
}

template <class T>
INLINE T lowest() {
  if constexpr (IS_FLOAT<T>) {
    return -highest<T>();
  } else {
    return IS_SIGNED<T> ? T(-highest<T>() - 1) : T(0);
  }
}

template <class T>
INLINE T widen(T x) {
  return x;
}

template <class Stored, class T>
INLINE Stored narrow(T x) {
  if constexpr (IS_HALF<Stored>) {
    return {u16(narrow_pair(Stored{}, x, 0))};
  } else {
    return x;
  }
}

template <class Stored>
using Wide = decltype(widen(Stored{}));

// clang-format off
#define UNARY(name, result) template <class T> INLINE T fn_##name(T x) { return T(result); }
#define BINARY(name, result) template <class T> INLINE T fn_##name(T a, T b) { return T(result); }
#define COMPARISON(name, result) template <class T> INLINE bool fn_##name(T a, T b) { return result; }
// Integers pass through double, as they do on the host.
#define MATH(name, call)                                              \
  INLINE float fn_##name(float x) { return call##f(x); }              \
  template <class T> INLINE T fn_##name(T x) { return fn_cast<T>(call(double(x))); }
#define ROUNDING(name, call)                                          \
  INLINE float fn_##name(float x) { return call##f(x); }              \
  INLINE double fn_##name(double x) { return call(x); }               \
  UNARY(name, x)
// clang-format on

template <class To, class T>
INLINE Wide<To> fn_cast(T x) {
  if constexpr (IS_HALF<To>) {
    return widen(narrow<To>(float(x)));
  } else if constexpr (IS_FLOAT<T> && !IS_FLOAT<To> && !SAME<To, bool>) {
    if (x >= T(highest<To>())) return highest<To>();
    return x <= T(lowest<To>()) ? lowest<To>() : x != x ? To(0) : To(x);
  } else if constexpr (SAME<To, float> && SAME<T, unsigned char>) {
    // The instruction that converts small integers is four times slower.
    return __uint_as_float(0x4b000000 | x) - 0x1p23f;
  } else {
    return To(x);
  }
}

template <class To, class T>
INLINE To fn_bitcast(T x) {
  To to;
  memcpy(&to, &x, sizeof to);
  return to;
}

// clang-format off
MATH(sqrt, sqrt) MATH(exp, exp) MATH(log, log) MATH(erf, erf)
MATH(sin, sin) MATH(cos, cos) MATH(tan, tan) MATH(asin, asin) MATH(acos, acos) MATH(atan, atan)
MATH(sinh, sinh) MATH(cosh, cosh) MATH(tanh, tanh)
MATH(asinh, asinh) MATH(acosh, acosh) MATH(atanh, atanh)
ROUNDING(floor, floor) ROUNDING(ceil, ceil) ROUNDING(round, rint)

UNARY(neg, -x)
UNARY(abs, x <= T(0) ? T(0) - x : x)
UNARY(sign, x > T(0) ? T(1) : x < T(0) ? T(-1) : x)
UNARY(not, (SAME<T, bool> ? T(!x) : T(~x)))
UNARY(sigmoid, T(1) / (T(1) + fn_exp(-x)))
UNARY(softplus, (x > T(0) ? x : T(0)) + log1p(fn_exp(-fn_abs(x))))
UNARY(gelu, T(0.5) * x * erfc(x * T(-0.70710678118654752)))
UNARY(gelu_tanh, x * fn_sigmoid(T(1.5957691216057308) * x * (T(1) + T(0.044715) * x * x)))

BINARY(add, a + b) BINARY(sub, a - b) BINARY(mul, a * b)
BINARY(and, a & b) BINARY(or, a | b) BINARY(xor, a ^ b)
BINARY(min, a < b || a != a ? a : b)
BINARY(max, a > b || a != a ? a : b)
BINARY(div, IS_FLOAT<T> || b != T(0) ? a / b : T(0))
BINARY(shift_left, u64(b) < 8 * sizeof(T) ? u64(a) << b : 0)
BINARY(shift_right, u64(b) < 8 * sizeof(T) ? a >> b : a < T(0) ? T(-1) : T(0))
COMPARISON(equal, a == b) COMPARISON(less, a < b) COMPARISON(less_equal, a <= b)
    // clang-format on

    INLINE float fn_min(float a, float b) {
  return min_or_nan(a, b);
}
INLINE float fn_max(float a, float b) { return max_or_nan(a, b); }

template <class T>
INLINE bool fn_is_nan(T x) {
  return x != x;
}

template <class T>
INLINE T fn_where(bool condition, T then, T otherwise) {
  return condition ? then : otherwise;
}

template <class T>
INLINE T fn_rem(T a, T b) {
  if constexpr (IS_FLOAT<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (IS_SIGNED<T> && b == T(-1)) ? T(0) : T(a % b);
  }
}

template <class T>
INLINE T fn_mod(T a, T b) {
  const T rest = fn_rem(a, b);
  if constexpr (IS_FLOAT<T>) {
    if (rest == 0) return copysign(rest, b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? T(rest + b) : rest;
}

template <class T>
INLINE T fn_pow(T base, T exponent) {
  if constexpr (IS_FLOAT<T>) {
    return pow(base, exponent);
  } else {
    if (exponent < 0) return base == 1 || base == T(-1) ? (exponent % 2 != 0 ? base : T(1)) : T(0);
    u64 power = 1;
    for (u64 square = base, bits = exponent; bits != 0; bits /= 2, square *= square) {
      if (bits % 2 != 0) power *= square;
    }
    return T(power);
  }
}

/// round(x) + `whole`, for a sum that is then clamped to a byte. NaN gives 0.
INLINE int round_and_add(float x, float whole) {
  constexpr float NO_FRACTION = 0x1.8p23f;
  return __float2int_rn(whole == 0 ? x : __fadd_rn(x, NO_FRACTION) + (whole - NO_FRACTION));
}

// Cheaper forms, for a float32 result that is about to be rounded to 16 bits.

INLINE float rough_sigmoid(float x) { return quick_reciprocal(1 + quick_exp2(-LOG2_E * x)); }

INLINE float rough_gelu_tanh(float x) {
  return 0.5f * x * (1 + rough_tanh(x * (0.7978845608f + 0.0356774081f * x * x)));
}

/// The polynomial is fitted to the erf form, and is within 3e-5 of it.
INLINE float rough_gelu(float x) {
  const float square = fminf(x * x, 49);
  const float inner = x * (0.7975078843f + square * (0.0370056460f - 0.0003515168f * square));
  return 0.5f * x * (1 + rough_tanh(inner));
}
