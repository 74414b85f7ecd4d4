#include "lower/operators/conversion.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

Exprs gather_node(Call& call) {
  const Expr x = call.input(0);
  const Expr indices = call.input(1);
  const int axis = call.axis(x.rank(), 0);
  const std::optional<Dims> known = known_sizes(indices);
  if (!known || known->size() != 1 || known_sizes(x)) return {gather(x, axis, indices)};
  // One known index makes a view.
  const Dim& index = (*known)[0];
  call.builder().require(index, Relation::AtMost, x.dim(axis) - 1,
                         "the index {} is beyond the last, which is {}");
  call.builder().require(-x.dim(axis), Relation::AtMost, index,
                         "an index may count back to {}, but is {}");
  const Expr part = slice(x, axis, index + is_less(index, 0) * x.dim(axis), 1);
  return {replace_axes(part, axis, axis + 1, indices.shape())};
}

Exprs gather_elements_node(Call& call) {
  return {gather_elements(call.input(0), call.axis(call.input(0).rank(), 0), call.input(1))};
}

Expr coordinates(Call& call) {
  const Expr indices = call.input(1);
  CONROD_CHECK(indices.rank() > 0, "the indices are a scalar");
  call.known(indices.dim(-1));
  return indices;
}

Exprs gather_nd(Call& call) {
  const Expr x = call.input(0);
  const int batch_axes = checked_axis(call.integer("batch_dims", 0), std::max(x.rank(), 1));
  return {x.apply(op::GatherNd{batch_axes}, {coordinates(call)})};
}

/// `make` gives the core operation for a way to combine.
Exprs scatter(Call& call, Expr indices, FunctionRef<ir::Op(op::Combine)> make) {
  const Expr x = call.input(0);
  const Expr updates = call.input(2);
  const int mode = call.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (mode <= static_cast<int>(op::Combine::Max)) {
    return {x.apply(make(static_cast<op::Combine>(mode)), {indices, updates})};
  }
  const DType wide = is_float(x.dtype())          ? DType::Float64
                     : x.dtype() == DType::UInt64 ? DType::UInt64
                                                  : DType::Int64;
  const ir::Op sum = make(op::Combine::Add);
  const Expr one = scalar(call.builder(), 1, wide);
  const Expr totals = cast(x, wide).apply(sum, {indices, cast(updates, wide)});
  const Expr counts =
      broadcast_to(one, x.shape()).apply(sum, {indices, broadcast_to(one, updates.shape())});
  return {cast((is_float(wide) ? totals : totals - totals % counts) / counts, x.dtype())};
}

Exprs scatter_elements(Call& call) {
  const int axis = call.axis(call.input(0).rank(), 0);
  return scatter(call, call.input(1), [&](op::Combine how) {
    return op::ScatterElements{axis, how};
  });
}

Exprs scatter_nd(Call& call) {
  return scatter(call, coordinates(call), [](op::Combine how) { return op::ScatterNd{how}; });
}

Exprs tensor_scatter(Call& call) {
  const Expr cache = call.input(0);
  const Expr update = call.input(1);
  const int axis = call.axis(cache.rank(), -2);
  Expr places = positions(update, axis);
  if (call.has(2)) places = places + along(call.input(2), 0, update.rank());
  if (call.choice("mode", {"linear", "circular"}) == 1)
    places = places % places.like(cache.dim(axis));
  return {cache.apply(op::ScatterElements{axis}, {broadcast_to(places, update.shape()), update})};
}

Exprs non_zero_node(Call& call) {
  const Expr x = call.input(0);
  if (x.dtype() != DType::String) return {non_zero(x)};
  return {non_zero(~equal_strings(x, constant(call.builder(), Tensor::zeros(DType::String, {}))))};
}

Exprs compress(Call& call) {
  const Expr x = call.has("axis") ? call.input(0) : flatten(call.input(0));
  return {gather(x, call.axis(x.rank(), 0), flatten(non_zero(flatten(call.input(1)))))};
}

Exprs one_hot(Call& call) {
  const int axis = call.axis(call.input(0).rank() + 1, -1);
  const Expr indices = unsqueeze(cast(call.input(0), DType::Int64), axis);
  const Dim depth = call.builder().read_sizes(cast(call.scalar(1), DType::Int64), kSizeBounds)[0];
  const Expr values = reshape(call.input(2), {2});
  const Expr places = where(less(indices, 0), indices + indices.like(depth), indices);
  const Expr hot = equal(places, iota(call.builder(), depth, indices.rank() - axis - 1));
  return {where(hot, pick(values, 0, 1), pick(values, 0, 0))};
}

Exprs reverse_sequence(Call& call) {
  const Expr x = call.input(0);
  const int time = checked_axis(call.integer("time_axis", 0), x.rank());
  const int batch = checked_axis(call.integer("batch_axis", 1), x.rank());
  const Expr lengths = along(cast(call.input(1), DType::Int64), batch, x.rank());
  const Expr steps = positions(x, time);
  const Expr sources = where(less(steps, lengths), lengths - steps - 1, steps);
  return {gather_elements(x, time, broadcast_to(sources, x.shape()))};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Compress", compress},
      {"Gather", gather_node},
      {"GatherElements", gather_elements_node},
      {"GatherND", gather_nd},
      {"NonZero", non_zero_node},
      {"OneHot", one_hot},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
  };
}

}  // namespace conrod::lower
