// The elementwise functions, each over a block of rows.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/map.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec read(const Strip& strip, int64_t row, int64_t column, int64_t lanes) {
  const float* data = strip.data + row * strip.pitch;
  return strip.repeated ? splat(*data) : load(data + column, lanes);
}

template <auto Function, int... Index>
void map_of(const Strip* in, float* out, int64_t pitch, int64_t rows, int64_t columns) {
  const Strip strips[] = {in[Index]...};
  const auto runs_on = [&](const Strip& strip) {
    return strip.pitch == (strip.repeated ? 0 : columns);
  };
  if (pitch == columns && (runs_on(strips[Index]) && ...)) columns *= std::exchange(rows, 1);
  const int64_t whole = columns / kLanes * kLanes;
  const int64_t rest = columns - whole;
  for (int64_t row = 0; row < rows; ++row, out += pitch) {
    for (int64_t column = 0; column < whole; column += kLanes) {
      store(Function(read(strips[Index], row, column, kLanes)...), out + column);
    }
    if (rest > 0) store(Function(read(strips[Index], row, whole, rest)...), out + whole, rest);
  }
}

template <auto Function>
constexpr Map kUnary = map_of<Function, 0>;
template <auto Function>
constexpr Map kBinary = map_of<Function, 0, 1>;

HWY_INLINE Vec truth(hn::Mask<Tag> mask) { return hn::IfThenElseZero(mask, splat(1)); }

HWY_INLINE Vec copy(Vec x) { return x; }
HWY_INLINE Vec negate(Vec x) { return hn::Neg(x); }
HWY_INLINE Vec absolute(Vec x) { return hn::Abs(x); }
HWY_INLINE Vec round_down(Vec x) { return hn::Floor(x); }
HWY_INLINE Vec round_up(Vec x) { return hn::Ceil(x); }
HWY_INLINE Vec round_even(Vec x) { return hn::Round(x); }
HWY_INLINE Vec root(Vec x) { return hn::Sqrt(x); }
HWY_INLINE Vec sigmoid(Vec x) { return gate(splat(1), x); }
HWY_INLINE Vec silu(Vec x) { return gate(x, x); }
HWY_INLINE Vec is_zero(Vec x) { return truth(x == zero()); }
HWY_INLINE Vec is_nan(Vec x) { return truth(hn::IsNaN(x)); }
HWY_INLINE Vec add(Vec a, Vec b) { return a + b; }
HWY_INLINE Vec subtract(Vec a, Vec b) { return a - b; }
HWY_INLINE Vec multiply(Vec a, Vec b) { return a * b; }
HWY_INLINE Vec divide(Vec a, Vec b) { return a / b; }
HWY_INLINE Vec differ(Vec a, Vec b) { return hn::Abs(a - b); }
HWY_INLINE Vec equal(Vec a, Vec b) { return truth(a == b); }
HWY_INLINE Vec less(Vec a, Vec b) { return truth(a < b); }
HWY_INLINE Vec less_equal(Vec a, Vec b) { return truth(a <= b); }
HWY_INLINE Vec where(Vec test, Vec a, Vec b) { return hn::IfThenElse(test == zero(), b, a); }

HWY_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Vec hard_swish(Vec x, Vec a, Vec b) { return x * clamp(hn::MulAdd(x, a, b), 0, 1); }
HWY_INLINE Vec leaky_relu(Vec x, Vec slope) { return hn::IfThenElse(x < zero(), x * slope, x); }

HWY_INLINE Vec logarithm(Vec x) {
  const Vec undefined = splat(std::numeric_limits<float>::quiet_NaN());
  const Vec edge =
      hn::IfThenElse(x == zero(), splat(-kInfinity), hn::IfThenElse(x < zero(), undefined, x));
  return hn::IfThenElse(hn::And(x > zero(), x < splat(kInfinity)), hn::Log(kTag, x), edge);
}

HWY_INLINE Vec softplus(Vec x) {
  return at_least(x, zero()) + hn::Log1p(kTag, exp(hn::Neg(hn::Abs(x))));
}

template <bool Sine>
HWY_INLINE Vec wave(Vec x) {
  // Highway's functions lose digits beyond this.
  constexpr float kWidestAngle = 512;
  const auto is_narrow = hn::Abs(x) <= splat(kWidestAngle);
  const Vec narrow = hn::IfThenElseZero(is_narrow, x);
  const Vec result =
      Sine ? hn::IfThenElse(x == zero(), x, hn::Sin(kTag, narrow)) : hn::Cos(kTag, narrow);
  if (hn::AllTrue(kTag, is_narrow)) return result;
  float angles[kLanes];
  float results[kLanes];
  store(x, angles);
  store(result, results);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (std::abs(angles[lane]) <= kWidestAngle) continue;
    results[lane] = Sine ? std::sin(angles[lane]) : std::cos(angles[lane]);
  }
  return load(results);
}

HWY_INLINE Vec power(Vec base, Vec exponent) {
  if (hn::AllTrue(kTag, exponent == splat(2))) return base * base;
  if (hn::AllTrue(kTag, exponent == splat(3))) return base * base * base;
  float bases[kLanes];
  float exponents[kLanes];
  store(base, bases);
  store(exponent, exponents);
  for (int lane = 0; lane < kLanes; ++lane) bases[lane] = std::pow(bases[lane], exponents[lane]);
  return load(bases);
}

template <int Low>
HWY_INLINE Vec to_byte(Vec x) {
  // Adding zero turns -0 into 0, as a trip through an integer does.
  return hn::IfThenZeroElse(hn::IsNaN(x), hn::Trunc(clamp(x, Low, Low + 255)) + zero());
}

void narrow(const float* in, uint8_t* out, int64_t count) {
  for_vectors(count, [&](int64_t at, int64_t lanes)
                         HWY_ATTR { store(load(in + at, lanes), out + at, lanes); });
}

Map find(ir::Fn fn) {
  using enum ir::Fn;
  switch (fn) {
    case Cast: return kUnary<copy>;
    case Neg: return kUnary<negate>;
    case Abs: return kUnary<absolute>;
    case Floor: return kUnary<round_down>;
    case Ceil: return kUnary<round_up>;
    case Sqrt: return kUnary<root>;
    case Exp: return kUnary<exp>;
    case Tanh: return kUnary<tanh>;
    case Erf: return kUnary<erf>;
    case Sigmoid: return kUnary<sigmoid>;
    case Gelu: return kUnary<gelu>;
    case GeluTanh: return kUnary<gelu_tanh>;
    case Not: return kUnary<is_zero>;
    case IsNan: return kUnary<is_nan>;
    case Round: return kUnary<round_even>;
    case Log: return kUnary<logarithm>;
    case Sin: return kUnary<wave<true>>;
    case Cos: return kUnary<wave<false>>;
    case Softplus: return kUnary<softplus>;
    case Add: return kBinary<add>;
    case Sub: return kBinary<subtract>;
    case Mul:
    case And: return kBinary<multiply>;
    case Div: return kBinary<divide>;
    case Pow: return kBinary<power>;
    case Min: return kBinary<minimum>;
    case Max:
    case Or: return kBinary<maximum>;
    case Xor: return kBinary<differ>;
    case Equal: return kBinary<equal>;
    case Less: return kBinary<less>;
    case LessEqual: return kBinary<less_equal>;
    case Where: return map_of<where, 0, 1, 2>;
    default: return nullptr;
  }
}

/// Unsigned, so that a result wraps around.
using BitsTag = hn::RebindToUnsigned<Tag>;
HWY_INLINE hn::Vec<BitsTag> bits(Vec x) { return hn::BitCast(BitsTag(), x); }

HWY_INLINE Vec add_integers(Vec a, Vec b) { return hn::BitCast(kTag, bits(a) + bits(b)); }
HWY_INLINE Vec subtract_integers(Vec a, Vec b) { return hn::BitCast(kTag, bits(a) - bits(b)); }
HWY_INLINE Vec multiply_integers(Vec a, Vec b) { return hn::BitCast(kTag, bits(a) * bits(b)); }
HWY_INLINE Vec negate_integer(Vec x) { return subtract_integers(zero(), x); }
HWY_INLINE Vec from_integer(Vec x) { return hn::ConvertTo(kTag, hn::BitCast(WordTag(), x)); }
HWY_INLINE Vec to_integer(Vec x) { return hn::BitCast(kTag, hn::ConvertTo(WordTag(), x)); }

Map find_on_integers(ir::Fn fn) {
  using enum ir::Fn;
  switch (fn) {
    case Cast: return kUnary<from_integer>;
    case Neg: return kUnary<negate_integer>;
    case Add: return kBinary<add_integers>;
    case Sub: return kBinary<subtract_integers>;
    case Mul: return kBinary<multiply_integers>;
    default: return nullptr;
  }
}

constexpr MapKernels kTable = {find,
                               find_on_integers,
                               kUnary<to_integer>,
                               map_of<multiply_add, 0, 1, 2>,
                               kUnary<silu>,
                               map_of<hard_swish, 0, 1, 2>,
                               kBinary<leaky_relu>,
                               kUnary<to_byte<0>>,
                               kUnary<to_byte<-128>>,
                               narrow};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const MapKernels* map_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
