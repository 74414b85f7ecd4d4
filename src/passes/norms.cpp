// Norms and softmax that were written as arithmetic on reductions.
#include "passes/rules.h"

namespace conrod::passes {
namespace {

using ReduceKind = op::Reduce::Kind;

const ir::Axes& axes_of(Value reduced) { return reduced.from<op::Reduce>()->axes; }

/// `x`, if `value` is `x - reduce(x)` over `axes`.
Value without_shift(Value value, ReduceKind kind, const ir::Axes& axes) {
  if (!is_map(value, Fn::Sub)) return {};
  const Value x = input_of(value);
  const Value shift = input_of(value, 1);
  return is_reduce(shift, kind) && input_of(shift) == x && axes_of(shift) == axes ? x : Value();
}

/// `d`, if `value` is `1 / d`.
Value denominator(Value value) {
  if (const auto power = with_number(value, Fn::Pow); power && power->number == -1) {
    return power->value;
  }
  const bool inverts = is_map(value, Fn::Div) && uniform(input_of(value)) == 1;
  return inverts ? input_of(value, 1) : Value();
}

Value radicand(Value value) { return value && is_map(value, Fn::Sqrt) ? input_of(value) : Value(); }

/// `r`, if `value` is `1 / sqrt(r)`.
Value inverse_radicand(Value value) {
  if (const auto power = with_number(value, Fn::Pow); power && power->number == -0.5) {
    return power->value;
  }
  if (const Value inner = radicand(value)) return denominator(inner);
  return radicand(denominator(value));
}

/// `x / sqrt(spread)` as a Norm, if `spread` is the mean of the squares of `x` and an epsilon.
Value as_norm(Rewriter& b, Value x, Value spread) {
  if (!spread) return {};
  const auto [mean, epsilon] = with_number(spread, Fn::Add).value_or(WithNumber{spread, 0});
  if (!is_reduce(mean, ReduceKind::Mean) || static_cast<float>(epsilon) != epsilon) return {};
  const Value squares = input_of(mean);
  if (!is_map(squares, Fn::Mul) || squares.node->inputs != Values{x, x}) return {};
  return b(op::Norm{axes_of(mean), static_cast<float>(epsilon), false}, {x});
}

}  // namespace

Value recognise_norm(Rewriter& b, Value value) {
  if (!is_float(value.dtype())) return {};
  const Values& x = value.node->inputs;
  if (is_map(value, Fn::Div)) return as_norm(b, x[0], radicand(x[1]));
  if (!is_map(value, Fn::Mul)) return {};
  const Value norm = as_norm(b, x[0], inverse_radicand(x[1]));
  return norm ? norm : as_norm(b, x[1], inverse_radicand(x[0]));
}

Value centre_into_norm(Rewriter& b, Value value) {
  const op::Norm& norm = *value.from<op::Norm>();
  const Value x = without_shift(input_of(value), ReduceKind::Mean, norm.axes);
  return x ? b(op::Norm{norm.axes, norm.epsilon, true}, {x}) : Value();
}

Value recognise_softmax(Rewriter& b, Value value) {
  if (!is_map(value, Fn::Div) || !is_float(value.dtype())) return {};
  const Value powers = input_of(value);
  const Value sum = input_of(value, 1);
  const bool matches = is_map(powers, Fn::Exp) && is_reduce(sum, ReduceKind::Sum) &&
                       input_of(sum) == powers && axes_of(sum).size() == 1;
  return matches ? b(op::Softmax{axes_of(sum)[0]}, {input_of(powers)}) : Value();
}

Value drop_softmax_shift(Rewriter& b, Value value) {
  const Value x =
      without_shift(input_of(value), ReduceKind::Max, {value.from<op::Softmax>()->axis});
  return x ? b(value.node->op, {x}) : Value();
}

}  // namespace conrod::passes
