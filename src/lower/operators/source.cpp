#include "lower/registry.h"

namespace conrod::lower {
namespace {

template <class T>
Tensor vector_of(const std::vector<T>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

Tensor constant_value(const Call& call) {
  if (call.has("value_int")) return Tensor::scalar(call.integer("value_int"));
  if (call.has("value_ints")) return vector_of(call.integers("value_ints"));
  if (call.has("value_float")) return Tensor::scalar(call.real("value_float"));
  if (call.has("value_floats")) return vector_of(call.reals("value_floats"));
  if (call.has("value_string")) return Tensor::scalar(call.text("value_string"));
  if (call.has("value_strings")) return vector_of(call.texts("value_strings"));
  return call.tensor(call.has("sparse_value") ? "sparse_value" : "value");
}

Exprs constant_node(Call& call) { return {constant(call.builder(), constant_value(call))}; }

Exprs constant_of_shape(Call& call) {
  const Tensor fill = call.has("value") ? call.tensor("value").reshaped({}) : Tensor::scalar(0.0F);
  return {broadcast_to(constant(call.builder(), fill), call.sizes(0, kSizeBounds))};
}

Exprs eye_like(Call& call) {
  const Expr x = call.input(0);
  expect_rank(x, 2, "the input");
  const Expr offset = size(call.builder(), call.integer("k", 0));
  return {cast(equal(positions(x, 0) + offset, positions(x, 1)), call.dtype("dtype", x.dtype()))};
}

/// In UInt64, which holds the distance between any two integers.
Expr count_integer_steps(Expr start, Expr limit, Expr step) {
  const auto bits = [](Expr x) { return cast(cast(x, DType::Int64), DType::UInt64); };
  const Expr rises = greater(step, 0);
  const Expr low = where(rises, start, limit);
  const Expr high = where(rises, limit, start);
  const Expr stride = where(rises, bits(step), bits(step).like(0) - bits(step));
  return where(less(low, high), (bits(high) - bits(low) - 1) / stride + 1, 0);
}

Expr count_real_steps(Expr start, Expr limit, Expr step) {
  const auto wide = [](Expr x) { return cast(x, DType::Float64); };
  return maximum(map(Fn::Ceil, (wide(limit) - wide(start)) / wide(step)), 0);
}

Dim range_length(Call& call) {
  const std::optional<Dims> step = known_sizes(call.input(2));
  if (step && step->size() == 1 && (*step)[0].is_constant()) {
    const int64_t delta = (*step)[0].value();
    CONROD_CHECK(delta != 0, "its step is 0");
    const Dim distance = call.size(1) - call.size(0);
    return max(delta > 0 ? divide_up(distance, delta) : divide_up(-distance, -Dim(delta)), 0);
  }
  const Expr stride = call.scalar(2);
  const auto count_steps = is_float(stride.dtype()) ? count_real_steps : count_integer_steps;
  const Expr count = count_steps(call.scalar(0), call.scalar(1), stride);
  const Expr sound = at_most(count, ir::kMaxSize) & ~equal(cast(stride, DType::Float64), 0);
  const Dim length =
      call.builder().read_sizes(where(sound, cast(count, DType::Int64), -1), {-1, ir::kMaxSize})[0];
  call.builder().require(0, Relation::AtMost, length,
                         "its step is 0, an input is NaN, or it has too many elements");
  return max(length, 0);
}

Exprs range(Call& call) {
  const DType dtype = call.input(0).dtype();
  const auto wide = [&](int i) { return is_float(dtype) ? widen(call.scalar(i)) : call.scalar(i); };
  const auto is = [&](int i, int64_t value) { return known_sizes(wide(i)) == Dims{value}; };
  const Expr steps = cast(iota(call.builder(), range_length(call)), wide(0).dtype());
  return {cast(scale_and_shift(steps, is(2, 1) ? Expr() : wide(2), is(0, 0) ? Expr() : wide(0)),
               dtype)};
}

}  // namespace

Operators source_operators() {
  return {
      {"Constant", constant_node},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"Range", range},
  };
}

}  // namespace conrod::lower
