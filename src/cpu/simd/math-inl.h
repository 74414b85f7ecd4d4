// Vector forms of exp and its relatives. The polynomials are minimax fits on the stated ranges.
#if defined(CONROD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONROD_MATH_INL_H
#undef CONROD_MATH_INL_H
#else
#define CONROD_MATH_INL_H
#endif

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {

/// The coefficients start with the constant one.
template <class... Rest>
HWY_INLINE Vec polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

/// Adding this rounds a float to an integer, and leaves its biased exponent in the lowest bits.
constexpr float kRounder = 0x1.8p23F + 127;

/// 2^n for `rounded` = n + kRounder: 0 for an n of -127, and infinity for 128.
HWY_INLINE Vec power_of_two(Vec rounded) {
  const hn::RebindToUnsigned<Tag> bits;
  return hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(bits, rounded)));
}

/// e^x / 2^n, for the n that brings it nearest to 1. Sets `rounded` to n + kRounder.
HWY_INLINE Vec exp_fraction(Vec x, Vec& rounded) {
  rounded = hn::MulAdd(x, splat(1.44269504F), splat(kRounder));
  const Vec n = rounded - splat(kRounder);
  // ln 2 in two parts, of which the first has so few bits that its product with n is exact.
  const Vec r = hn::NegMulAdd(n, splat(1.42860682e-6F), hn::NegMulAdd(n, splat(0x1.62e4p-1F), x));
  return polynomial(r, 1.F, 0.999999702F, 0.499991506F, 0.166676357F, 0.0418979302F,
                    0.00829031225F);
}

HWY_INLINE Vec exp(Vec x) {
  Vec rounded;
  const Vec fraction = exp_fraction(clamp(x, -105, 89), rounded);
  // Two factors reach the denormal results and the largest ones.
  const Vec n = rounded - splat(kRounder);
  const Vec half = hn::MulAdd(n, splat(0.5F), splat(kRounder));
  return fraction * power_of_two(half) * power_of_two(rounded - (half - splat(kRounder)));
}

/// As `exp`, but 0 below 1e-38 and infinite above 2e38.
HWY_INLINE Vec quick_exp(Vec x) {
  Vec rounded;
  const Vec fraction = exp_fraction(clamp(x, -88, 89), rounded);
  return fraction * power_of_two(rounded);
}

/// `factor` * sigmoid(x).
HWY_INLINE Vec gate(Vec factor, Vec x) { return factor / (splat(1) + quick_exp(hn::Neg(x))); }

HWY_INLINE Vec tanh(Vec x) {
  const Vec size = hn::Abs(x);
  const Vec near = size * polynomial(x * x, 1.F, -0.333332628F, 0.133311868F, -0.0537252985F,
                                     0.0206033234F, -0.00567258708F);
  const Vec far = splat(1) - splat(2) / (quick_exp(size + size) + splat(1));
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(0.625F), near, far), x);
}

/// The standard normal distribution's mass above `t`, which is not negative.
HWY_INLINE Vec normal_tail(Vec t) {
  const Vec rest = polynomial(at_most(t, splat(6)), -0.693147123F, -0.797886789F, 0.181713685F,
                              -0.0364265926F, 0.00495074503F, -0.000130794899F, -0.00012047957F,
                              2.86664781e-05F, -2.9346304e-06F, 1.18722433e-07F);
  return quick_exp(hn::MulAdd(splat(-0.5F) * t, t, rest));
}

HWY_INLINE Vec erf(Vec x) {
  const Vec size = hn::Abs(x);
  const Vec near = size * polynomial(x * x, 1.12837911F, -0.37612626F, 0.112836003F, -0.026854448F,
                                     0.00518954219F, -0.000802089518F, 7.88928592e-05F);
  const Vec far = hn::NegMulAdd(splat(2), normal_tail(size * splat(1.41421356F)), splat(1));
  return hn::CopySignToAbs(hn::IfThenElse(size < splat(1), near, far), x);
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec tail = normal_tail(hn::Abs(x));
  return x * hn::IfThenElse(x < zero(), tail, splat(1) - tail);
}

HWY_INLINE Vec gelu_tanh(Vec x) {
  constexpr float kSlope = 1.59576912F;  // 2 sqrt(2 / pi)
  return gate(x, x * polynomial(x * x, kSlope, kSlope * 0.044715F));
}

}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
