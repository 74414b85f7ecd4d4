#include "lower/operators/pooling.h"

#include <limits>

#include "lower/operators/window.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

using Kind = op::Pool::Kind;

op::Pool read_pool(const Call& call, Expr x, Kind kind) {
  const ir::Window window = sliding_window(call, x, call.integers("kernel_shape"));
  op::Pool pool{kind, window, Dims(window.rank(), 0)};
  if (!call.flag("ceil_mode") || auto_pad(call) >= AutoPad::SameUpper) return pool;
  for (int i = 0; i < window.rank(); ++i) {
    // Rounding up adds a window only if it starts inside the input.
    const Dim most = max(min(window.stride[i] - 1, window.span(i) - 1 - window.pad_after[i]), 0);
    const Dim padded = x.dim(2 + i) + window.pad_before[i] + window.pad_after[i];
    const Dim needed = (window.span(i) - padded) % window.stride[i];
    pool.overhang[i] = !needed.is_constant() ? most : proves_at_most(needed, most) ? needed : 0;
  }
  return pool;
}

Expr pad_for(const op::Pool& pool, Expr x, double fill) {
  for (int i = 0; i < pool.window.rank(); ++i) {
    x = pad(x, 2 + i, pool.window.pad_before[i], pool.window.pad_after[i] + pool.overhang[i], fill);
  }
  return x;
}

/// [N, C, taps, positions...]: what each window of `pooled` covers.
Expr windows_of(const op::Pool& pool, Expr x, Expr pooled, double fill) {
  const int rank = pool.window.rank();
  x = pad_for(pool, x, fill);
  for (int i = 0; i < rank; ++i) {
    const int axis = 2 + 2 * i;
    x = gather(x, axis, window_places(*x.builder, pool.window, i, pooled.dim(2 + i)));
    x = move_axis(x, axis, 2 + i);
  }
  return merge_axes(x, 2, 2 + rank);
}

Expr flat_places(Expr x, bool column_major) {
  Axes order = axis_range(0, x.rank());
  if (column_major) std::reverse(order.begin() + 2, order.end());
  return transpose(reshape(iota(*x.builder, x.count()), transpose(x, order).shape()), order);
}

Exprs max_pool(Call& call) {
  const Expr x = call.input(0);
  const op::Pool pool = read_pool(call, x, Kind::Max);
  const Expr y = x.apply(pool);
  if (!call.wants(1)) return {y};
  const Expr values = windows_of(pool, widen(x), y, -std::numeric_limits<double>::infinity());
  const Expr places = windows_of(pool, flat_places(x, call.flag("storage_order")), y, -1);
  return {y, squeeze(gather_elements(places, 2, values.apply(op::ArgReduce{2})), 2)};
}

Exprs average_pool(Call& call) { return {pool_means(call, call.input(0))}; }

Expr raised(Expr x, double p) { return p == 1 ? x : map(Fn::Pow, x, p); }

Exprs lp_pool(Call& call) {
  const Expr x = call.input(0);
  const float p = call.real("p", 2);
  const op::Pool pool = read_pool(call, x, Kind::Mean);
  const Dims none(pool.window.rank(), 0);
  op::Pool inside = {Kind::Mean, pool.window, none};
  inside.window.pad_before = inside.window.pad_after = none;
  const Expr means = pad_for(pool, raised(map(Fn::Abs, widen(x)), p), 0).apply(inside);
  return {
      cast(raised(means * means.like(Dim(element_count(pool.window.size))), 1.0 / p), x.dtype())};
}

template <Reduction kKind>
Exprs global_pool(Call& call) {
  return {reduce(kKind, call.input(0), axis_range(2, call.input(0).rank()))};
}

Exprs global_lp_pool(Call& call) {
  const Expr x = call.input(0);
  const float p = call.real("p", 2);
  const Expr sums =
      reduce(Reduction::Sum, raised(map(Fn::Abs, widen(x)), p), axis_range(2, x.rank()));
  return {cast(raised(sums, 1.0 / p), x.dtype())};
}

Exprs max_unpool(Call& call) {
  const Expr x = call.input(0);
  const ir::Window window = sliding_window(call, x, call.integers("kernel_shape"));
  Dims shape = x.shape();
  for (int i = 0; i < window.rank(); ++i) {
    shape[2 + i] = (shape[2 + i] - 1) * window.stride[i] + window.span(i) - window.pad_before[i] -
                   window.pad_after[i];
  }
  if (call.has(2)) shape = call.sizes(2, kSizeBounds);
  const Expr zeros = broadcast_to(x.like(0), {product(shape)});
  return {
      reshape(zeros.apply(op::ScatterElements{0}, {flatten(call.input(1)), flatten(x)}), shape)};
}

}  // namespace

Expr pool_means(const Call& call, Expr x) {
  const bool pads_count = call.flag("count_include_pad");
  const op::Pool pool = read_pool(call, x, pads_count ? Kind::MeanWithPads : Kind::Mean);
  // Whether the overhang counts here has no agreed answer: ONNX's own test says that it does, and
  // ONNX Runtime that it does not. Without dilation, PyTorch's answer is the one that models need.
  for (int i = 0; i < pool.window.rank() && pads_count; ++i) {
    CONROD_EXPECT(
        pool.overhang[i] == 0 || pool.window.dilation[i] == 1,
        "engines disagree on the divisor of a dilated window that ceil_mode lets overhang\n"
        "  set count_include_pad to 0, or write the overhang as pads");
  }
  return x.apply(pool);
}

Operators pooling_operators() {
  return {
      {"AveragePool", average_pool, "Not with dilations, ceil_mode and count_include_pad together"},
      {"GlobalAveragePool", global_pool<Reduction::Mean>},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_pool<Reduction::Max>},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace conrod::lower
