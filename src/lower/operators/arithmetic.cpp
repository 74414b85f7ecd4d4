#include <limits>

#include "lower/operators/conversion.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Expr numeric(Call& call, int i) {
  const Expr x = call.input(i);
  CONROD_CHECK(x.dtype() != DType::String, "it does not take strings");
  return x;
}

template <Fn kFn>
Exprs unary(Call& call) {
  return {map(kFn, numeric(call, 0))};
}

/// Before opset 7, an attribute could say where the second operand's axes lie among the first's.
Expr second(Call& call) {
  const Expr b = numeric(call, 1);
  if (call.opset() >= 7 || !call.has("axis")) return b;
  const int rank = call.input(0).rank();
  return reshape(b, joined(b.shape(), Dims(std::max(rank - call.axis(rank) - b.rank(), 0), 1)));
}

template <Fn kFn>
Exprs binary(Call& call) {
  return {map(kFn, call.input(0), second(call))};
}

template <Fn kFn>
Exprs swapped(Call& call) {
  return {map(kFn, second(call), call.input(0))};
}

Expr combine_all(Call& call, Fn fn) {
  Expr total;
  for (const Expr& x : call.inputs()) total = total ? map(fn, total, x) : x;
  return total;
}

template <Fn kFn>
Exprs variadic(Call& call) {
  return {combine_all(call, kFn)};
}

Exprs mean(Call& call) { return {combine_all(call, Fn::Add) / call.input_count()}; }
Exprs reciprocal(Call& call) { return {call.input(0).like(1) / call.input(0)}; }

Exprs modulo(Call& call) {
  return {map(call.flag("fmod") ? Fn::Rem : Fn::Mod, call.input(0), second(call))};
}

/// Rounding an odd exponent to Float32 could make it even, and so change the result's sign.
bool fits_float32(Expr exponent) {
  if (bits_of(exponent.dtype()) < 32 || exponent.dtype() == DType::Float32) return true;
  const Expr kept = equal(cast(cast(exponent, DType::Float32), exponent.dtype()), exponent);
  return known_sizes(reduce(Reduction::Min, kept, axis_range(0, kept.rank()))) == Dims{1};
}

Exprs power(Call& call) {
  const Expr x = call.input(0);
  const Expr y = second(call);
  if (x.dtype() == y.dtype()) return {map(Fn::Pow, x, y)};
  const DType common = is_float(x.dtype()) && fits_float32(y)       ? widen(x).dtype()
                       : is_float(x.dtype()) || is_float(y.dtype()) ? DType::Float64
                                                                    : DType::Int64;
  return {cast(map(Fn::Pow, cast(x, common), cast(y, common)), x.dtype())};
}

Exprs bit_shift(Call& call) {
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == 0;
  return {map(left ? Fn::ShiftLeft : Fn::ShiftRight, call.input(0), second(call))};
}

Exprs is_inf(Call& call) {
  const Expr x = widen(call.input(0));
  const bool positive = call.flag("detect_positive", true);
  const bool negative = call.flag("detect_negative", true);
  if (positive && negative) return {equal(map(Fn::Abs, x), kInfinity)};
  return {positive ? equal(x, kInfinity) : negative ? equal(x, -kInfinity) : less(x, x)};
}

Exprs clip(Call& call) {
  Expr x = call.input(0);
  if (call.has(1)) x = maximum(x, call.scalar(1));
  if (call.has("min")) x = maximum(x, call.real("min"));
  if (call.has(2)) x = minimum(x, call.scalar(2));
  if (call.has("max")) x = minimum(x, call.real("max"));
  return {x};
}

/// The rounding error of 1 + x cancels between the logarithm and the quotient.
Exprs log1p(Call& call) {
  const Expr x = widen(call.input(0));
  const Expr sum = x + 1;
  const Expr log = map(Fn::Log, sum);
  const Expr near = where(equal(sum, 1), x, log * (x / (sum - 1)));
  return {cast(where(less(x, 1), near, log), call.input(0).dtype())};
}

/// e^x - 1 is tanh(x / 2) (e^x + 1), in which nothing cancels.
Exprs expm1(Call& call) {
  const Expr x = widen(call.input(0));
  return {cast(map(Fn::Tanh, x * 0.5) * (map(Fn::Exp, x) + 1), call.input(0).dtype())};
}

Exprs select(Call& call) { return {where(call.input(0), call.input(1), call.input(2))}; }

Exprs equals(Call& call) {
  const Expr a = call.input(0);
  return {a.dtype() == DType::String ? equal_strings(a, call.input(1)) : equal(a, second(call))};
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Abs", unary<Fn::Abs>},
      {"Acos", unary<Fn::Acos>},
      {"Acosh", unary<Fn::Acosh>},
      {"Add", binary<Fn::Add>},
      {"And", binary<Fn::And>},
      {"Asin", unary<Fn::Asin>},
      {"Asinh", unary<Fn::Asinh>},
      {"Atan", unary<Fn::Atan>},
      {"Atanh", unary<Fn::Atanh>},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary<Fn::And>},
      {"BitwiseNot", unary<Fn::Not>},
      {"BitwiseOr", binary<Fn::Or>},
      {"BitwiseXor", binary<Fn::Xor>},
      {"Ceil", unary<Fn::Ceil>},
      {"Clip", clip},
      {"Cos", unary<Fn::Cos>},
      {"Cosh", unary<Fn::Cosh>},
      {"Div", binary<Fn::Div>},
      {"Equal", equals},
      {"Erf", unary<Fn::Erf>},
      {"Exp", unary<Fn::Exp>},
      {"Expm1", expm1},
      {"Floor", unary<Fn::Floor>},
      {"Greater", swapped<Fn::Less>},
      {"GreaterOrEqual", swapped<Fn::LessEqual>},
      {"IsInf", is_inf},
      {"IsNaN", unary<Fn::IsNan>},
      {"Less", binary<Fn::Less>},
      {"LessOrEqual", binary<Fn::LessEqual>},
      {"Log", unary<Fn::Log>},
      {"Log1p", log1p},
      {"Max", variadic<Fn::Max>},
      {"Mean", mean},
      {"Min", variadic<Fn::Min>},
      {"Mod", modulo},
      {"Mul", binary<Fn::Mul>},
      {"Neg", unary<Fn::Neg>},
      {"Not", unary<Fn::Not>},
      {"Or", binary<Fn::Or>},
      {"Pow", power},
      {"Reciprocal", reciprocal},
      {"Round", unary<Fn::Round>},
      {"Sigmoid", unary<Fn::Sigmoid>},
      {"Sign", unary<Fn::Sign>},
      {"Sin", unary<Fn::Sin>},
      {"Sinh", unary<Fn::Sinh>},
      {"Softplus", unary<Fn::Softplus>},
      {"Sqrt", unary<Fn::Sqrt>},
      {"Sub", binary<Fn::Sub>},
      {"Sum", variadic<Fn::Add>},
      {"Tan", unary<Fn::Tan>},
      {"Tanh", unary<Fn::Tanh>},
      {"Where", select},
      {"Xor", binary<Fn::Xor>},
  };
}

}  // namespace conrod::lower
