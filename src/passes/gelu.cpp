// GELU, however its products and sums were grouped.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "passes/rules.h"

namespace conrod::passes {
namespace {

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

/// `value` as a polynomial in `x`.
std::optional<Cubic> as_cubic(Value value, Value x, int depth = 7) {
  if (value == x) return Cubic{0, 1};
  if (value.rank() == 0 && uniform(value)) return Cubic{*uniform(value)};
  const auto* map = value.from<op::Map>();
  if (map == nullptr || ir::arity(map->fn) != 2 || depth == 0) return std::nullopt;
  std::optional<Cubic> a = as_cubic(input_of(value), x, depth - 1);
  const std::optional<Cubic> b = a ? as_cubic(input_of(value, 1), x, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (map->fn == Fn::Mul) return times(*a, *b);
  if (map->fn == Fn::Div && *b == Cubic{b->front()}) return times(*a, {1 / b->front()});
  if (map->fn == Fn::Pow && *b == Cubic{3}) {
    const std::optional<Cubic> square = times(*a, *a);
    return square ? times(*square, *a) : std::nullopt;
  }
  if (map->fn != Fn::Add) return std::nullopt;
  std::ranges::transform(*a, *b, a->begin(), std::plus());
  return a;
}

/// Whether `argument` is what the GELU of `x` gives to `curve`, to the precision of its type.
bool is_gelu_argument(Value argument, Value x, Fn curve) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Cubic wanted =
      curve == Fn::Erf ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, kSlope, 0, kSlope * 0.044715};
  const int bits = bits_of(x.dtype());
  const double tolerance = bits == 64 ? 1e-14 : bits == 32 ? 2e-6 : 4e-3;
  const std::optional<Cubic> found = as_cubic(argument, x);
  return found && std::ranges::equal(*found, wanted, [&](double a, double b) {
           return std::abs(a - b) <= tolerance * b;
         });
}

/// `weight * (1 + curve)`, where the curve is an Erf or a Tanh.
struct Gate {
  Value curve;
  double weight;
};

std::optional<Gate> as_gate(Value value) {
  const auto sum = with_number(value, Fn::Add);
  if (!sum) return std::nullopt;
  const WithNumber term = scaled(sum->value).value_or(WithNumber{sum->value, 1});
  const bool curved = is_map(term.value, Fn::Erf) || is_map(term.value, Fn::Tanh);
  if (!curved || term.number != sum->number) return std::nullopt;
  return Gate{term.value, term.number};
}

struct Product {
  double number = 1;
  Values factors;
  /// The factors, and the partial products that lead to them.
  Values parts;

  /// Takes `value` apart, but leaves `whole` as it is.
  void expand(Value value, Value whole, int depth = 3) {
    parts.push_back(value);
    const bool opens = value != whole && depth > 0;
    if (const auto inner = opens ? scaled(value) : std::nullopt) {
      number *= inner->number;
      expand(inner->value, whole, depth - 1);
    } else if (opens && is_map(value, Fn::Mul)) {
      for (const Value& input : value.node->inputs) expand(input, whole, depth - 1);
    } else {
      factors.push_back(value);
    }
  }

  bool remove(Value factor) {
    const auto found = std::ranges::find(factors, factor);
    if (found == factors.end()) return false;
    factors.erase(found);
    return true;
  }
};

}  // namespace

Value recognise_gelu(Rewriter& b, Value value) {
  if (!is_map(value, Fn::Mul) || !is_float(value.dtype())) return {};
  Product all;
  all.expand(value, {});
  for (const Value& factor : all.factors) {
    const std::optional<Gate> gate = as_gate(factor);
    if (!gate) continue;
    const Fn curve = gate->curve.from<op::Map>()->fn;
    for (const Value& x : all.parts) {
      if (!is_gelu_argument(input_of(gate->curve), x, curve)) continue;
      Product rest;
      rest.expand(value, x);
      if (!rest.remove(x) || !rest.remove(factor)) continue;
      Value result = b.map(curve == Fn::Erf ? Fn::Gelu : Fn::GeluTanh, {x});
      for (const Value& other : rest.factors) result = b.map(Fn::Mul, {result, other});
      return b.map(Fn::Mul, result, 2 * rest.number * gate->weight);
    }
  }
  return {};
}

}  // namespace conrod::passes
