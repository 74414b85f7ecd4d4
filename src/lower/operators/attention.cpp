#include "lower/operators/attention.h"

#include <cmath>

#include "lower/registry.h"

namespace conrod::lower {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

Expr for_each_query_head(Expr x, Expr queries) {
  expect_rank(x, 4, "a tensor of heads");
  const Dim group = x.dim(1) == queries.dim(1) ? 1 : queries.dim(1) / x.dim(1);
  return repeat_elements(cast(x, queries.dtype()), {1, group, 1, 1});
}

float scale_of(Call& call, const Attending& attending) {
  if (attending.scale != 0) return attending.scale;
  return 1 / std::sqrt(static_cast<float>(call.known(attending.queries.dim(3))));
}

Expr without_hidden_rows(const Attending& attending, Expr rows) {
  if (!attending.may_hide_all) return rows;
  const Expr bias = attending.bias;
  return where(equal(reduce(Reduction::Max, bias, {bias.rank() - 1}), kHidden), rows.like(0), rows);
}

void add_mask(Attending& attending, Expr mask) {
  if (mask.rank() == 0) mask = reshape(mask, {1});
  const bool logical = mask.dtype() == DType::Bool;
  if (!logical) mask = cast(mask, attending.queries.dtype());
  const Dim missing = attending.keys.dim(2) - mask.dim(-1);
  mask = pad(mask, mask.rank() - 1, 0, missing, logical ? 0 : kHidden);
  logical ? attending.restrict(mask) : attending.add_bias(mask);
  attending.may_hide_all = true;
}

void add_windows(const Call& call, Attending& attending, Expr first) {
  const Expr lag = attending.lag(first);
  const int64_t left = call.integer("left_window_size", -1);
  const int64_t right = call.flag("is_causal") ? 0 : call.integer("right_window_size", -1);
  if (left >= 0) attending.restrict(at_most(lag, lag.like(Dim(left))));
  if (right >= 0) attending.restrict(at_most(-lag, lag.like(Dim(right))));
  attending.may_hide_all |= left >= 0;
}

Exprs attention(Call& call) {
  const bool joined = call.input(0).rank() == 3;
  const auto heads = [&](int i, const char* count) {
    return split_heads(call.input(i), joined ? call.positive(count) : 1);
  };
  const auto with_past = [&](int i, Expr x) {
    return call.has(i) ? concat({call.input(i), x}, 2) : x;
  };
  Attending attending{heads(0, "q_num_heads"), with_past(4, heads(1, "kv_num_heads")),
                      with_past(5, heads(2, "kv_num_heads")), call.real("scale", 0),
                      call.real("softcap", 0)};
  if (call.has(3)) add_mask(attending, call.input(3));
  Expr first = size(call.builder(), call.has(4) ? call.input(4).dim(2) : 0);
  if (call.has(6)) {
    const Expr lengths = along(call.input(6), 0, 4);
    first = lengths - size(call.builder(), attending.queries.dim(2));
    attending.restrict(less(iota(call.builder(), attending.keys.dim(2)), lengths));
    attending.may_hide_all = true;
  }
  add_windows(call, attending, first);
  const Expr y = attend(call, attending);
  Exprs outputs = {joined ? join_heads(y) : y, attending.keys, attending.values};
  if (!call.wants(3)) return outputs;
  const int stage = checked_axis(call.integer("qk_matmul_output_mode", 0), 4);
  outputs.push_back(attention_stages(call, attending)[stage]);
  return outputs;
}

Exprs rotary_embedding(Call& call) {
  const bool joined = call.input(0).rank() == 3;
  const Expr x = split_heads(call.input(0), joined ? call.positive("num_heads") : 1);
  const int64_t width = call.integer("rotary_embedding_dim", 0);
  const auto angles = [&](int i) {
    const Expr all = call.has(3) ? gather(call.input(i), 0, call.input(3)) : call.input(i);
    return slice(all, 2, 0, (width > 0 ? width : x.dim(3)) / 2);
  };
  const Expr y = rotate(x, angles(1), angles(2), call.flag("interleaved"));
  return {joined ? join_heads(y) : y};
}

}  // namespace

Expr split_heads(Expr x, const Dim& heads) {
  if (x.rank() == 4) return x;
  expect_rank(x, 3, "a tensor of joined heads");
  return move_axis(replace_axes(x, 2, 3, {heads, x.dim(2) / heads}), 2, 1);
}

Expr join_heads(Expr x) { return merge_axes(move_axis(x, 1, 2), 2, 4); }

void Attending::add_bias(Expr term) {
  bias = scale_and_shift(cast(term, queries.dtype()), {}, bias);
}
void Attending::restrict(Expr visible) {
  bias = where(visible, bias ? bias : queries.like(0), kHidden);
}

Expr Attending::lag(Expr first) const {
  return first + positions(queries, 2) - iota(*keys.builder, keys.dim(2));
}

Exprs attention_stages(Call& call, const Attending& attending) {
  const Expr queries = attending.queries;
  const Expr keys = transpose_matrix(for_each_query_head(attending.keys, queries));
  const Expr scores = matmul(widen(queries), widen(keys)) * scale_of(call, attending);
  const float cap = attending.softcap;
  const Expr capped = cap > 0 ? map(Fn::Tanh, scores / cap) * cap : scores;
  const Expr biased = scale_and_shift(capped, {}, attending.bias);
  Exprs stages = {scores, capped, biased,
                  without_hidden_rows(attending, biased.apply(op::Softmax{3}))};
  for (Expr& stage : stages) stage = cast(stage, queries.dtype());
  return stages;
}

Expr attend(Call& call, const Attending& attending) {
  const Expr queries = attending.queries;
  const Expr values = for_each_query_head(attending.values, queries);
  if (attending.softcap > 0) return matmul(attention_stages(call, attending).back(), values);
  Exprs others = {for_each_query_head(attending.keys, queries), values};
  if (attending.bias) others.push_back(attending.bias);
  return without_hidden_rows(attending,
                             queries.apply(op::Attention{scale_of(call, attending)}, others));
}

Expr rotate(Expr x, Expr cosines, Expr sines, bool interleaved) {
  expect_rank(cosines, 3, "the angles");
  const Dim& pairs = cosines.dim(2);
  const Expr a = slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Expr b = interleaved ? slice(x, 3, 1, pairs, 2) : slice(x, 3, pairs, pairs);
  const Expr cos = unsqueeze(cosines, 1);
  const Expr sin = unsqueeze(sines, 1);
  const Exprs turned = {a * cos - b * sin, a * sin + b * cos};
  const Expr y = interleaved ? merge_axes(stack(turned, 4), 3, 5) : concat(turned, 3);
  return x.dim(3) == pairs * 2 ? y : concat({y, slice(x, 3, pairs * 2, x.dim(3) - pairs * 2)}, 3);
}

Operators attention_operators() {
  return {
      {"Attention", attention, "The softmax is never narrower than float32"},
      {"RotaryEmbedding", rotary_embedding},
  };
}

}  // namespace conrod::lower
