#include "lower/expr.h"

#include <cmath>
#include <numeric>

#include "base/error.h"

namespace conrod::lower {
namespace {

void expect_axes(Expr x, int begin, int end) {
  CONROD_CHECK(0 <= begin && begin <= end && end <= x.rank(), "{} has too few axes", x.type());
}

/// Broadcasts along new axes, each just `inside` or outside the axis that it then joins.
Expr repeated(Expr x, const Dims& repeats, bool inside) {
  CONROD_CHECK(std::ssize(repeats) == x.rank(), "{} repeats are given for {} axes", repeats.size(),
               x.rank());
  Dims apart;
  Dims spread;
  Dims merged;
  for (int axis = 0; axis < x.rank(); ++axis) {
    apart.push_back(x.dim(axis));
    spread.push_back(x.dim(axis) == 1 ? repeats[axis] : x.dim(axis));
    merged.push_back(x.dim(axis) * repeats[axis]);
    if (repeats[axis] == 1 || x.dim(axis) == 1) continue;
    apart.insert(apart.end() - (inside ? 0 : 1), 1);
    spread.insert(spread.end() - (inside ? 0 : 1), repeats[axis]);
  }
  return reshape(broadcast_to(reshape(x, apart), spread), merged);
}

/// Totals of many symbols are added up in each run, since their formulas would grow with the count.
Dims running_totals(ir::Builder& builder, Dims lengths) {
  constexpr size_t kMostSymbols = 64;
  ir::Symbols symbols;
  for (const Dim& length : lengths) length.collect_symbols(symbols);
  if (symbols.size() > kMostSymbols)
    return builder.read_sizes(builder(op::Accumulate{0}, {builder.sizes(lengths)}),
                              {0, ir::kMaxSize});
  for (size_t i = 1; i < lengths.size(); ++i) lengths[i] = lengths[i - 1] + lengths[i];
  return lengths;
}

}  // namespace

Expr Expr::apply(const ir::Op& op, const Exprs& others) const {
  ir::Values inputs = {*this};
  inputs.insert(inputs.end(), others.begin(), others.end());
  return {*builder, (*builder)(op, inputs)};
}

Expr Expr::like(double number) const { return scalar(*builder, number, dtype()); }
Expr Expr::like(const Dim& value) const { return cast(size(*builder, value), dtype()); }

const Dim& Expr::dim(int axis) const {
  CONROD_CHECK(axis >= -rank() && axis < rank(), "{} has too few axes", type());
  return ir::Value::dim(axis);
}

ir::Values values_of(const Exprs& exprs) { return {exprs.begin(), exprs.end()}; }

Exprs add(ir::Builder& builder, const ir::Op& op, const Exprs& inputs, const Dims& defines) {
  std::vector<std::string> names;
  for (const Dim& symbol : defines) names.push_back(*symbol.symbol_name());
  Exprs results;
  for (const ir::Value& value : builder.add(op, values_of(inputs), std::move(names))) {
    results.emplace_back(builder, value);
  }
  return results;
}

Expr constant(ir::Builder& builder, Tensor value) {
  return {builder, builder.constant(std::move(value))};
}

Expr scalar(ir::Builder& builder, double number, DType dtype) {
  return {builder, builder.scalar(number, dtype)};
}

Expr size(ir::Builder& builder, const Dim& value) { return {builder, builder.size(value)}; }
Expr sizes(ir::Builder& builder, const Dims& values) { return {builder, builder.sizes(values)}; }

Expr iota(ir::Builder& builder, const Dim& length, int trailing) {
  return along({builder, builder(op::Iota{length})}, 0, trailing + 1);
}

Expr positions(Expr x, int axis) {
  expect_axes(x, axis, axis + 1);
  return iota(*x.builder, x.dim(axis), x.rank() - axis - 1);
}

Expr map(Fn fn, Expr x) { return x.apply(op::Map{fn}); }
Expr map(Fn fn, Expr a, Operand b) { return a.apply(op::Map{fn}, {b.beside(a)}); }
Expr operator+(Expr a, Operand b) { return map(Fn::Add, a, b); }
Expr operator-(Expr a, Operand b) { return map(Fn::Sub, a, b); }
Expr operator*(Expr a, Operand b) { return map(Fn::Mul, a, b); }
Expr operator/(Expr a, Operand b) { return map(Fn::Div, a, b); }
Expr operator%(Expr a, Operand b) { return map(Fn::Mod, a, b); }
Expr operator&(Expr a, Operand b) { return map(Fn::And, a, b); }
Expr operator|(Expr a, Operand b) { return map(Fn::Or, a, b); }
Expr operator-(Expr x) { return map(Fn::Neg, x); }
Expr operator~(Expr x) { return map(Fn::Not, x); }
Expr less(Expr a, Operand b) { return map(Fn::Less, a, b); }
Expr at_most(Expr a, Operand b) { return map(Fn::LessEqual, a, b); }
Expr greater(Expr a, Operand b) { return less(b.beside(a), a); }
Expr at_least(Expr a, Operand b) { return at_most(b.beside(a), a); }
Expr equal(Expr a, Operand b) { return map(Fn::Equal, a, b); }
Expr minimum(Expr a, Operand b) { return map(Fn::Min, a, b); }
Expr maximum(Expr a, Operand b) { return map(Fn::Max, a, b); }
Expr clamp(Expr x, Operand low, Operand high) { return minimum(maximum(x, low), high); }

Expr where(Expr condition, Expr then, Operand otherwise) {
  return condition.apply(op::Map{Fn::Where}, {then, otherwise.beside(then)});
}

Expr cast(Expr x, DType to) { return x.apply(op::Map{Fn::Cast, to}); }
Expr widen(Expr x) { return x.dtype() == DType::Float64 ? x : cast(x, DType::Float32); }

Expr scale_and_shift(Expr x, Expr factor, Expr term) {
  if (factor) x = x * cast(factor, x.dtype());
  return term ? x + cast(term, x.dtype()) : x;
}

Expr scaled(Expr x, double factor) {
  if (factor == 1) return x;
  const bool is_whole = factor == std::floor(factor) && std::abs(factor) <= INT32_MAX;
  if (is_float(x.dtype())) return x * factor;
  if (is_whole) return x * x.like(Dim(static_cast<int64_t>(factor)));
  return cast(cast(x, DType::Float64) * factor, x.dtype());
}

Expr reshape(Expr x, Dims shape) {
  // Lowerings chain reshapes freely, and only the last one matters.
  if (x.from<op::Reshape>() != nullptr) x = {*x.builder, x.node->inputs[0]};
  return x.apply(op::Reshape{std::move(shape)});
}

Expr flatten(Expr x) { return reshape(x, {x.count()}); }

Expr replace_axes(Expr x, int begin, int end, const Dims& sizes) {
  expect_axes(x, begin, end);
  return reshape(x, joined(joined(dims_of(x, 0, begin), sizes), dims_of(x, end, x.rank())));
}

Expr merge_axes(Expr x, int begin, int end) {
  return replace_axes(x, begin, end, {product(dims_of(x, begin, end))});
}

Expr unsqueeze(Expr x, int axis) { return replace_axes(x, axis, axis, {1}); }
Expr squeeze(Expr x, int axis) { return replace_axes(x, axis, axis + 1, {}); }

Expr along(Expr vector, int axis, int rank) {
  if (!vector) return vector;
  CONROD_CHECK(axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return reshape(vector, joined({vector.count()}, Dims(rank - axis - 1, 1)));
}

Expr transpose(Expr x, Axes order) { return x.apply(op::Transpose{std::move(order)}); }
Expr transpose_matrix(Expr x) { return {*x.builder, x.builder->transpose_matrix(x)}; }

Expr move_axis(Expr x, int from, int to) {
  expect_axes(x, std::min(from, to), std::max(from, to) + 1);
  Axes order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Expr broadcast_to(Expr x, Dims shape) { return x.apply(op::Broadcast{std::move(shape)}); }

Expr slice(Expr x, int axis, const Dim& start, const Dim& size, int64_t step) {
  expect_axes(x, axis, axis + 1);
  const Dim last = start + (size - 1) * step;
  x.builder->require((step > 0 ? last : start) + 1, Relation::AtMost, x.dim(axis),
                     "{} elements are needed along an axis that has {}");
  x.builder->require(-(step > 0 ? start : last), Relation::AtMost, 0,
                     "an axis is {} short of the elements that are needed");
  return {*x.builder, x.builder->slice(x, axis, start, size, step)};
}

Expr pick(Expr x, int axis, const Dim& position) {
  return squeeze(slice(x, axis, position, 1), axis);
}

Exprs split_along(Expr x, int axis, const Dims& lengths) {
  const Dims ends = running_totals(*x.builder, lengths);
  x.builder->require(ends.empty() ? 0 : ends.back(), Relation::Equal, x.dim(axis),
                     "the parts hold {} elements, but the axis has {}");
  Exprs parts;
  for (size_t i = 0; i < lengths.size(); ++i)
    parts.push_back(slice(x, axis, i == 0 ? 0 : ends[i - 1], lengths[i]));
  return parts;
}

Expr repeat_elements(Expr x, const Dims& repeats) { return repeated(x, repeats, true); }
Expr tile(Expr x, const Dims& repeats) { return repeated(x, repeats, false); }

Expr reverse(Expr x, int axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Expr concat(const Exprs& parts, int axis) {
  CONROD_CHECK(!parts.empty(), "there is nothing to concatenate");
  return add(*parts[0].builder, op::Concat{axis}, parts)[0];
}

Expr stack(const Exprs& parts, int axis) {
  Exprs layers;
  for (const Expr& part : parts) layers.push_back(unsqueeze(part, axis));
  return concat(layers, axis);
}

Expr pad(Expr x, int axis, const Dim& before, const Dim& after, double fill) {
  if (before == 0 && after == 0) return x;
  expect_axes(x, axis, axis + 1);
  op::Pad amounts{Dims(x.rank(), 0), Dims(x.rank(), 0)};
  amounts.before[axis] = before;
  amounts.after[axis] = after;
  return x.apply(amounts, {x.like(fill)});
}

Expr gather(Expr x, int axis, Expr indices) { return x.apply(op::Gather{axis}, {indices}); }

Expr gather_elements(Expr x, int axis, Expr indices) {
  return x.apply(op::GatherElements{axis}, {indices});
}

Expr reduce(Reduction kind, Expr x, Axes axes) {
  return {*x.builder, x.builder->reduce(kind, x, std::move(axes))};
}

Expr drop_axes(Expr x, const Axes& axes) {
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Expr matmul(Expr a, Expr b) { return a.apply(op::MatMul{}, {b}); }

Expr non_zero(Expr x) {
  const int64_t most = std::clamp<int64_t>(x.count().bounds().high, 1, ir::kMaxSize);
  const Dim count = x.builder->graph().fresh_symbol({0, most});
  return add(*x.builder, op::NonZero{count}, {x}, {count})[0];
}

Axes axis_range(int begin, int end) {
  Axes axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Dims dims_of(Expr x, int begin, int end) {
  expect_axes(x, begin, end);
  return {x.shape().begin() + begin, x.shape().begin() + end};
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void expect_rank(Expr x, int rank, const char* what) {
  CONROD_CHECK(x.rank() == rank, "{} must have rank {}, not be {}", what, rank, x.type());
}

}  // namespace conrod::lower
