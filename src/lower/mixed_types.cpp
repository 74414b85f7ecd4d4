#include "lower/mixed_types.h"

#include <algorithm>

#include "reference/fold_later.h"

namespace conrod::lower {
namespace {

bool is_of(const Expr& value, DType dtype) {
  return value && value.type().is_tensor() && value.dtype() == dtype;
}

bool can_narrow(const Expr& value) {
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || tensor->dtype() == DType::Float64) return tensor != nullptr;
  return std::ranges::all_of(tensor->values<int64_t>(),
                             [](int64_t x) { return std::in_range<int32_t>(x); });
}

}  // namespace

std::optional<Exprs> with_even_widths(const Exprs& inputs) {
  for (const Expr& x : inputs) {
    if (x) reference::fold_now(x.builder->graph(), x);
  }
  Exprs even = inputs;
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(inputs, [&](const Expr& x) { return is_of(x, dtype); });
  };
  const auto all_narrow = [&](DType wide) {
    return std::ranges::all_of(inputs,
                               [&](const Expr& x) { return !is_of(x, wide) || can_narrow(x); });
  };
  const auto convert = [&](DType from, DType to) {
    for (Expr& x : even) x = is_of(x, from) ? cast(x, to) : x;
  };
  if (has(DType::Float32) && all_narrow(DType::Float64)) convert(DType::Float64, DType::Float32);
  if (has(DType::Int32) && has(DType::Int64)) {
    const bool computes_int32 = std::ranges::any_of(
        inputs, [](const Expr& x) { return is_of(x, DType::Int32) && x.constant() == nullptr; });
    computes_int32&& all_narrow(DType::Int64) ? convert(DType::Int64, DType::Int32)
                                              : convert(DType::Int32, DType::Int64);
  }
  return values_of(even) != values_of(inputs) ? std::optional(even) : std::nullopt;
}

}  // namespace conrod::lower
