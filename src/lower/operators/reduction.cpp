#include <limits>

#include "lower/registry.h"

namespace conrod::lower {
namespace {

using Reducer = Expr (*)(Expr x, const Axes& axes);

template <Reduction kKind>
Expr plain(Expr x, const Axes& axes) {
  return reduce(kKind, x, axes);
}

Expr sum(Expr x, const Axes& axes) { return reduce(Reduction::Sum, x, axes); }
Expr real(Expr x) { return is_float(x.dtype()) ? widen(x) : cast(x, DType::Float64); }
Expr l1(Expr x, const Axes& axes) { return sum(map(Fn::Abs, x), axes); }
Expr log_sum(Expr x, const Axes& axes) { return map(Fn::Log, sum(real(x), axes)); }

Expr sum_square(Expr x, const Axes& axes) {
  const Expr wide = is_float(x.dtype()) ? widen(x) : x;
  return sum(wide * wide, axes);
}

Expr l2(Expr x, const Axes& axes) { return map(Fn::Sqrt, sum_square(real(x), axes)); }

Expr log_sum_exp(Expr x, const Axes& axes) {
  const Expr largest = reduce(Reduction::Max, real(x), axes);
  const Expr finite = less(map(Fn::Abs, largest), std::numeric_limits<double>::infinity());
  const Expr shift = where(finite, largest, 0);
  return log_sum(map(Fn::Exp, real(x) - shift), axes) + shift;
}

Expr keep_or_drop(const Call& call, Expr reduced, const Axes& axes) {
  return call.flag("keepdims", true) ? reduced : drop_axes(reduced, axes);
}

Exprs reduce_with(Call& call, Reducer reducer) {
  const Expr x = call.input(0);
  Axes axes = checked_axes(call.ints_from(1, "axes").value_or(Shape()), x.rank());
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
  return {keep_or_drop(call, cast(reducer(x, axes), x.dtype()), axes)};
}

template <Reducer kReducer>
Exprs reduction(Call& call) {
  return reduce_with(call, kReducer);
}

template <bool kLargest>
Exprs arg_reduce(Call& call) {
  const Expr x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const Expr found = x.apply(op::ArgReduce{axis, kLargest, call.flag("select_last_index")});
  return {keep_or_drop(call, found, {axis})};
}

template <bool kProduct>
Exprs accumulate(Call& call) {
  const Expr x = call.input(0);
  const int axis = checked_axis(call.known_int(1), x.rank());
  return {x.apply(op::Accumulate{axis, kProduct, call.flag("exclusive"), call.flag("reverse")})};
}

Expr log_add_exp(Expr a, Expr b) {
  const Expr gap = where(equal(a, b), a.like(0), -map(Fn::Abs, a - b));
  return maximum(a, b) + map(Fn::Softplus, gap);
}

/// No single shift suits every prefix, so this scans by doubling.
Exprs log_cum_sum_exp(Call& call) {
  Expr x = widen(call.input(0));
  const int axis = call.axis(x.rank(), 0);
  const int64_t length = call.known(x.dim(axis));
  for (int64_t reach = 1; reach < length; reach *= 2) {
    const Expr earlier = slice(x, axis, 0, length - reach);
    x = log_add_exp(x, pad(earlier, axis, reach, 0, -std::numeric_limits<double>::infinity()));
  }
  return {cast(x, call.input(0).dtype())};
}

Exprs top_k(Call& call) {
  const Expr x = call.input(0);
  const Dim k = call.has(1) ? call.size(1, kSizeBounds) : call.integer("k");
  return add(call.builder(), op::TopK{call.axis(x.rank(), -1), k, call.flag("largest", true)}, {x});
}

/// `log_odds` is [N, C, ...], and the other inputs are those of both loss operators.
Expr likelihood_loss(Call& call, Expr log_odds) {
  Expr labels = cast(call.input(1), DType::Int64);
  Expr counted = broadcast_to(scalar(call.builder(), 1, DType::Bool), labels.shape());
  if (call.has("ignore_index")) {
    counted = ~equal(labels, size(call.builder(), call.integer("ignore_index")));
    labels = where(counted, labels, 0);
  }
  const Expr chosen = widen(squeeze(gather_elements(log_odds, 1, unsqueeze(labels, 1)), 1));
  const Expr weights =
      where(counted, call.has(2) ? widen(gather(call.input(2), 0, labels)) : chosen.like(1), 0);
  const Expr losses = where(counted, -chosen * weights, 0);
  const auto total = [](Expr x) { return reshape(sum(x, axis_range(0, x.rank())), {}); };
  const int mode = call.choice("reduction", {"mean", "sum", "none"});
  return cast(mode == 0   ? total(losses) / total(weights)
              : mode == 1 ? total(losses)
                          : losses,
              log_odds.dtype());
}

Exprs negative_log_likelihood(Call& call) { return {likelihood_loss(call, call.input(0))}; }

Exprs softmax_cross_entropy(Call& call) {
  const Expr log_odds = call.input(0).apply(op::Softmax{1, true});
  return {likelihood_loss(call, log_odds), log_odds};
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", arg_reduce<true>},
      {"ArgMin", arg_reduce<false>},
      {"CumProd", accumulate<true>},
      {"CumSum", accumulate<false>},
      {"LogCumSumExp", log_cum_sum_exp},
      {"NegativeLogLikelihoodLoss", negative_log_likelihood},
      {"ReduceL1", reduction<l1>},
      {"ReduceL2", reduction<l2>},
      {"ReduceLogSum", reduction<log_sum>},
      {"ReduceLogSumExp", reduction<log_sum_exp>},
      {"ReduceMax", reduction<plain<Reduction::Max>>},
      {"ReduceMean", reduction<plain<Reduction::Mean>>},
      {"ReduceMin", reduction<plain<Reduction::Min>>},
      {"ReduceProd", reduction<plain<Reduction::Product>>},
      {"ReduceSum", reduction<sum>},
      {"ReduceSumSquare", reduction<sum_square>},
      {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
      {"TopK", top_k},
  };
}

}  // namespace conrod::lower
