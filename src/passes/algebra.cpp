// Identities of elementwise functions.
#include <algorithm>
#include <cmath>

#include "passes/rules.h"
#include "reference/evaluate.h"

namespace conrod::passes {
namespace {

Fn fn_of(Value value) { return value.from<op::Map>()->fn; }

/// Whether each axis of the Broadcast `value` is known to be either kept or stretched.
bool stretches_plainly(Value value) {
  const Value inner = input_of(value);
  for (int back = 1; back <= inner.rank(); ++back) {
    if (inner.dim(-back) != 1 && inner.dim(-back) != value.dim(-back)) return false;
  }
  return true;
}

/// The right operand that leaves the left one as it is.
std::optional<double> neutral_number(Fn fn, DType dtype) {
  switch (fn) {
    case Fn::Add:
    case Fn::Sub:
    case Fn::Or:
    case Fn::Xor: return 0;
    case Fn::Mul:
    case Fn::Div:
    case Fn::Pow: return 1;
    case Fn::And: return dtype == DType::Bool ? 1 : -1;
    case Fn::Min: return INFINITY;
    case Fn::Max: return -INFINITY;
    default: return std::nullopt;
  }
}

bool is_wide_float(DType dtype) { return dtype == DType::Float32 || dtype == DType::Float64; }

bool holds_all(DType wide, DType narrow) {
  if (narrow == DType::Bool) return is_integer(wide) ? bits_of(wide) >= 8 : is_wide_float(wide);
  if (is_wide_float(wide)) return bits_of(narrow) < bits_of(wide);
  return is_integer(wide) && is_integer(narrow) && bits_of(narrow) < bits_of(wide) &&
         (is_unsigned(narrow) || !is_unsigned(wide));
}

bool is_power_of_two(double x) {
  int exponent = 0;
  return std::abs(std::frexp(x, &exponent)) == 0.5;
}

/// Whether every path from `value` soon meets an operation that rounds anyway. On others, as
/// before a Floor or a comparison, a change in the last bit could show.
bool tolerates_rounding(Rewriter& b, Value value, int& budget) {
  if (--budget < 0 || b.graph().is_output(value)) return false;
  return std::ranges::all_of(b.users(value), [&](Node* user) {
    const ir::Op& op = user->op;
    if (op.is<op::MatMul, op::CodedMatMul, op::Conv, op::ConvTranspose, op::Attention, op::Softmax,
              op::Norm>()) {
      return true;
    }
    bool passes_on = op.is_view() || op.is<op::Concat, op::Pad, op::Pool, op::Reduce>();
    if (const auto* map = op.as<op::Map>()) {
      if (map->fn >= Fn::Erf && map->fn <= Fn::GeluTanh) return true;
      passes_on = (map->fn >= Fn::Add && map->fn <= Fn::Div) || map->fn == Fn::Min ||
                  map->fn == Fn::Max || map->fn == Fn::Tanh || map->fn == Fn::Exp;
    }
    return passes_on && tolerates_rounding(b, user->output(), budget);
  });
}

}  // namespace

/// A Map broadcasts by itself, so it needs neither a Broadcast nor many copies of one number.
Value shrink_operands(Rewriter& b, Value value) {
  Values operands = value.node->inputs;
  for (Value& operand : operands) {
    if (const auto element = operand.rank() > 0 ? uniform_element(operand) : std::nullopt) {
      operand = b.constant(*element);
    } else if (operand.from<op::Broadcast>() != nullptr && stretches_plainly(operand)) {
      operand = input_of(operand);
    }
  }
  if (operands == value.node->inputs) return {};
  return b.broadcast(b(value.node->op, operands), value.shape());
}

Value constant_to_the_right(Rewriter& b, Value value) {
  const Values& x = value.node->inputs;
  const Fn fn = fn_of(value);
  if (ir::arity(fn) != 2 || (x[0].constant() == nullptr) == (x[1].constant() == nullptr)) return {};
  if (ir::is_commutative(fn) && x[0].constant() != nullptr) return b.map(fn, {x[1], x[0]});
  if (fn == Fn::Sub && x[1].constant() != nullptr && is_wide_float(value.dtype())) {
    return b.map(Fn::Add, {x[0], b.map(Fn::Neg, {x[1]})});
  }
  return {};
}

Value drop_identity(Rewriter& b, Value value) {
  const Fn fn = fn_of(value);
  const Value x = input_of(value);
  if ((fn == Fn::Not || fn == Fn::Neg) && is_map(x, fn)) return input_of(x);
  const std::optional<double> neutral = neutral_number(fn, value.dtype());
  return neutral && uniform(input_of(value, 1)) == neutral ? b.broadcast(x, value.shape())
                                                           : Value();
}

Value merge_casts(Rewriter& b, Value value) {
  const Value middle = input_of(value);
  if (!is_map(value, Fn::Cast) || !is_map(middle, Fn::Cast)) return {};
  const Value x = input_of(middle);
  // On the way to an integer, floats saturate where integers wrap.
  const bool same_overflow = is_float(x.dtype()) == is_float(middle.dtype()) ||
                             !is_integer(value.dtype()) || value.dtype() == x.dtype();
  return holds_all(middle.dtype(), x.dtype()) && same_overflow ? b.cast(x, value.dtype()) : Value();
}

/// A power of two changes no digit, so it can join the other factor.
Value merge_factors(Rewriter& b, Value value) {
  const auto outer = is_float(value.dtype()) ? scaled(value) : std::nullopt;
  const auto inner = outer ? with_number(outer->value, Fn::Mul) : std::nullopt;
  if (!inner || (!is_power_of_two(outer->number) && !is_power_of_two(inner->number))) return {};
  const double factor = inner->number * outer->number;
  const Tensor stored = reference::convert(Tensor::scalar(factor), value.dtype());
  const bool exact = *reference::convert(stored, DType::Float64).data<double>() == factor;
  return exact ? b.map(Fn::Mul, inner->value, factor) : Value();
}

Value simplify_power(Rewriter& b, Value value) {
  const auto power = with_number(value, Fn::Pow);
  if (!power) return {};
  const Value x = power->value;
  if (power->number == 2) return b.map(Fn::Mul, {x, x});
  return power->number == 0.5 ? b.map(Fn::Sqrt, {x}) : Value();
}

Value simplify_where(Rewriter& b, Value value) {
  if (!is_map(value, Fn::Where)) return {};
  const Values& x = value.node->inputs;
  if (const auto holds = uniform(x[0])) return b.broadcast(x[*holds != 0 ? 1 : 2], value.shape());
  if (x[1] == x[2]) return b.broadcast(x[1], value.shape());
  return is_map(x[0], Fn::Not) ? b.map(Fn::Where, {input_of(x[0]), x[2], x[1]}) : Value();
}

Value multiply_by_reciprocal(Rewriter& b, Value value) {
  if (!is_map(value, Fn::Div) || value.dtype() != DType::Float32) return {};
  const Value divisor = input_of(value, 1);
  if (divisor.constant() == nullptr) return {};
  const std::span<float> numbers = divisor.constant()->values<float>();
  if (!std::ranges::all_of(numbers, [](float x) { return std::isnormal(1 / x); })) return {};
  int budget = 32;
  if (!std::ranges::all_of(numbers, is_power_of_two) && !tolerates_rounding(b, value, budget)) {
    return {};
  }
  return b.map(Fn::Mul, {input_of(value), b.map(Fn::Div, {b.scalar(1, value.dtype()), divisor})});
}

}  // namespace conrod::passes
