// Attention that was written as two products around a softmax.
#include <algorithm>
#include <cmath>

#include "passes/rules.h"
#include "reference/evaluate.h"

namespace conrod::passes {
namespace {

/// A mask at or below this swallows any score that is added to it.
constexpr double kOverwhelming = -1e20;

bool is_usable_scale(double scale) { return scale > 1e-12 && scale < 1e12; }

bool swaps_matrix_axes(Value value) {
  const auto* transpose = value.from<op::Transpose>();
  if (transpose == nullptr || value.rank() < 2) return false;
  ir::Axes order = transpose->order;
  std::swap(order.end()[-1], order.end()[-2]);
  return std::ranges::is_sorted(order);
}

bool regroups_batch(Value value) {
  if (value.from<op::Reshape>() == nullptr) return false;
  const Value inner = input_of(value);
  return std::min(value.rank(), inner.rank()) >= 2 && value.dim(-1) == inner.dim(-1) &&
         value.dim(-2) == inner.dim(-2);
}

bool is_attention_type(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float16 || dtype == DType::BFloat16;
}

Dims batch_of(Value value) { return {value.shape().begin(), value.shape().end() - 2}; }

/// A matrix of scores or weights, in which the keys run along the last axis unless `flipped`.
struct Matrix {
  Value value;
  bool flipped;
};

/// A Map on the way from the first product to the softmax, and which operand the scores are.
struct Step {
  Matrix result;
  int operand;
};

class Matcher {
 public:
  explicit Matcher(Rewriter& builder) : b_(builder) {}

  /// Follows `weights` back to the product of queries and keys.
  bool match(Matrix weights) {
    Matrix at = skip_layout(weights);
    if (const Value inner = unguarded(at.value)) {
      guarded_ = true;
      at.value = inner;
    } else if (b_.only_user(at.value) == nullptr) {
      return false;
    }
    const auto* softmax = at.value.from<op::Softmax>();
    if (softmax == nullptr || softmax->log) return false;
    if (softmax->axis != at.value.rank() - (at.flipped ? 2 : 1)) return false;
    return match_scores({input_of(at.value), at.flipped}, 8);
  }

  /// `values` has a row for each key. The result has the batch axes of `weights`.
  Value build(Value values, Value weights) {
    const Dims batch = batch_of(masked_ ? masked_ : product_.value);
    const auto operand = [&](Value x, Value batched) {
      const Value full = b_.broadcast(x, with_batch(batch_of(batched), x));
      return b_.reshape(full, with_batch(batch, x));
    };
    Value q = input_of(product_.value);
    Value k = b_.transpose_matrix(input_of(product_.value, 1));
    if (product_.flipped) std::swap(q, k);
    Values inputs = {operand(q, product_.value), operand(k, product_.value),
                     operand(values, weights)};

    Value bias;
    for (const Step& step : steps_) bias = apply(step, bias);
    if (bias) inputs.push_back(bias);
    Value result = b_(op::Attention{static_cast<float>(scale_)}, inputs);
    if (guarded_ && bias && !is_finite(inputs[3])) result = clear_hidden_rows(result, inputs[3]);
    return b_.reshape(result, with_batch(batch_of(weights), result));
  }

  /// Whether the scores and their masks have this type. A wider mask could overflow in it.
  bool has_type(DType dtype) const {
    return product_.value.dtype() == dtype && std::ranges::all_of(steps_, [&](const Step& step) {
             return scaled(step.result.value) || step.result.value.dtype() == dtype;
           });
  }

 private:
  static Dims with_batch(Dims batch, Value matrix) {
    batch.insert(batch.end(), {matrix.dim(-2), matrix.dim(-1)});
    return batch;
  }

  Matrix skip_layout(Matrix at) const {
    while (b_.only_user(at.value) != nullptr) {
      const bool swaps = swaps_matrix_axes(at.value);
      const bool casts = is_map(at.value, Fn::Cast) && is_attention_type(at.value.dtype()) &&
                         is_attention_type(input_of(at.value).dtype());
      if (!swaps && !casts && !regroups_batch(at.value)) break;
      at = {input_of(at.value), at.flipped != swaps};
    }
    return at;
  }

  /// `x`, if `value` is `x` with zeros in place of NaNs.
  Value unguarded(Value value) const {
    if (!is_map(value, Fn::Where) || b_.only_user(value) == nullptr) return {};
    const Values& in = value.node->inputs;
    const bool guards = is_map(in[0], Fn::IsNan) && input_of(in[0]) == in[2] &&
                        uniform(in[1]) == 0 && in[2].shape() == value.shape();
    return guards && b_.users(in[2]).size() == 2 && !b_.graph().is_output(in[2]) ? in[2] : Value();
  }

  bool carries_scores(Value value, int operand) const {
    if (input_of(value, operand).shape() != value.shape()) return false;
    if (const auto factor = scaled(value)) return operand == 0 && is_usable_scale(factor->number);
    // Every mask must see the same batch axes.
    if (masked_ && batch_of(masked_) != batch_of(value)) return false;
    if (is_map(value, Fn::Add)) return input_of(value, 0) != input_of(value, 1);
    return is_map(value, Fn::Where) && operand > 0 &&
           uniform(input_of(value, 3 - operand)).value_or(0) <= kOverwhelming;
  }

  bool match_scores(Matrix scores, int depth) {
    const Matrix at = skip_layout(scores);
    if (depth == 0 || b_.only_user(at.value) == nullptr) return false;
    if (at.value.from<op::MatMul>() != nullptr) {
      product_ = at;
      return true;
    }
    if (at.value.from<op::Map>() == nullptr) return false;
    for (int i = 0; i < std::ssize(at.value.node->inputs); ++i) {
      if (!carries_scores(at.value, i)) continue;
      const Value outer_mask = masked_;
      if (!scaled(at.value)) masked_ = at.value;
      if (match_scores({input_of(at.value, i), at.flipped}, depth - 1)) {
        steps_.push_back({at, i});
        return true;
      }
      masked_ = outer_mask;
    }
    return false;
  }

  /// What `step` makes of the bias so far, which may be none.
  Value apply(const Step& step, Value bias) {
    const Value value = step.result.value;
    if (const auto factor = scaled(value)) {
      scale_ *= factor->number;
      return bias ? b_.map(Fn::Mul, bias, factor->number) : bias;
    }
    Values operands = value.node->inputs;
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (i == step.operand || !step.result.flipped) continue;
      operands[i] = b_.transpose_matrix(with_rank(b_, operands[i], value.rank()));
    }
    if (!bias && is_map(value, Fn::Add)) return operands[1 - step.operand];
    operands[step.operand] = bias ? bias : b_.scalar(0, value.dtype());
    return b_(value.node->op, operands);
  }

  static bool is_finite(Value value, int depth = 6) {
    const auto finite = [&](int i) {
      return depth > 0 && is_finite(input_of(value, i), depth - 1);
    };
    if (value.node->op.is_view()) return finite(0);
    if (is_map(value, Fn::Where)) return finite(1) && finite(2);
    if (value.constant() == nullptr) return false;
    const Tensor numbers = reference::convert(*value.constant(), DType::Float32);
    return std::ranges::all_of(numbers.values<float>(), [](float x) { return std::isfinite(x); });
  }

  /// What the guard is there for: a query that may see no key gives zeros.
  Value clear_hidden_rows(Value result, Value bias) {
    const Value rows = with_rank(b_, bias, result.rank());
    const Value most = b_.reduce(op::Reduce::Kind::Max, rows, {rows.rank() - 1});
    return b_.map(Fn::Where,
                  {b_.map(Fn::Equal, most, -INFINITY), b_.scalar(0, result.dtype()), result});
  }

  Rewriter& b_;
  Matrix product_{};
  /// In the order in which they run.
  std::vector<Step> steps_;
  /// One of the steps that mask, if any does.
  Value masked_;
  bool guarded_ = false;
  double scale_ = 1;
};

/// `value` without the factor under its views, which goes into `scale`.
Value unscaled(Rewriter& b, Value value, double& scale, int depth = 16) {
  if (value.node->op.is_view() && depth > 0) {
    const Value inner = unscaled(b, input_of(value), scale, depth - 1);
    return inner == input_of(value) ? value : b(value.node->op, {inner});
  }
  const auto factor = scaled(value);
  if (!factor || !is_usable_scale(scale * factor->number)) return value;
  scale *= factor->number;
  return factor->value;
}

}  // namespace

Value recognise_attention(Rewriter& b, Value value) {
  if (!is_attention_type(value.dtype())) return {};
  for (const bool flipped : {false, true}) {
    const Value weights = input_of(value, flipped ? 1 : 0);
    const Value values = input_of(value, flipped ? 0 : 1);
    Matcher matcher(b);
    if (weights == values || batch_of(weights) != batch_of(value) ||
        !matcher.match({weights, flipped}) || !matcher.has_type(value.dtype())) {
      continue;
    }
    const auto oriented = [&](Value x) { return flipped ? b.transpose_matrix(x) : x; };
    return oriented(matcher.build(oriented(values), weights));
  }
  return {};
}

Value simplify_attention(Rewriter& b, Value value) {
  Values inputs = value.node->inputs;
  double scale = value.from<op::Attention>()->scale;
  if (inputs.size() == 4 && uniform(inputs[3]) == 0) inputs.pop_back();
  if (is_attention_type(value.dtype())) {
    for (const int i : {0, 1}) inputs[i] = unscaled(b, inputs[i], scale);
  }
  if (inputs == value.node->inputs) return {};
  return b(op::Attention{static_cast<float>(scale)}, inputs);
}

}  // namespace conrod::passes
