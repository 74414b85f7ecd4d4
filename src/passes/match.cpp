#include "passes/match.h"

#include <algorithm>
#include <cmath>

#include "reference/evaluate.h"

namespace conrod::passes {

bool is_map(Value value, Fn fn) {
  const auto* map = value.from<op::Map>();
  return map != nullptr && map->fn == fn;
}

bool is_reduce(Value value, op::Reduce::Kind kind) {
  const auto* reduce = value.from<op::Reduce>();
  return reduce != nullptr && reduce->kind == kind;
}

bool is_all(const Dims& dims, const Dim& wanted) {
  return std::ranges::count(dims, wanted) == std::ssize(dims);
}

std::optional<Tensor> uniform_element(Value value) {
  // Views of a uniform value merge, so there are few. Other chains of views may be long.
  constexpr int kMostViews = 16;
  for (int i = 0; i < kMostViews && value.node->op.is_view(); ++i) value = input_of(value);
  const Tensor* tensor = value.constant();
  if (tensor == nullptr || tensor->count() == 0) return std::nullopt;
  const DType dtype = tensor->dtype();
  if (!is_float(dtype) && !is_integer(dtype) && dtype != DType::Bool) return std::nullopt;
  const std::string_view bytes = tensor->bytes();
  if (!bytes.starts_with(bytes.substr(size_of(dtype)))) return std::nullopt;
  return Tensor(dtype, {}, tensor->data(), tensor->owner()).clone();
}

std::optional<double> uniform(Value value) {
  const std::optional<Tensor> element = uniform_element(value);
  if (!element) return std::nullopt;
  const double number = *reference::convert(*element, DType::Float64).data<double>();
  if (!is_float(value.dtype()) && std::abs(number) >= 0x1p53) return std::nullopt;
  return number;
}

std::optional<WithNumber> with_number(Value value, Fn fn) {
  if (!is_map(value, fn) || input_of(value).shape() != value.shape()) return std::nullopt;
  const std::optional<double> number = uniform(input_of(value, 1));
  return number ? std::optional(WithNumber{input_of(value), *number}) : std::nullopt;
}

std::optional<WithNumber> scaled(Value value) {
  if (const auto quotient = with_number(value, Fn::Div); quotient && is_float(value.dtype())) {
    return WithNumber{quotient->value, 1 / quotient->number};
  }
  return with_number(value, Fn::Mul);
}

Value with_rank(Rewriter& b, Value x, int rank) {
  Dims shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return b.reshape(x, shape);
}

}  // namespace conrod::passes
