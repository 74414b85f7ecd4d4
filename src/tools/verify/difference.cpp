#include "tools/verify/difference.h"

#include <cmath>

#include "base/text.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "tools/verify/small_parts.h"

namespace conrod::tools {
namespace {

Difference incomparable(std::string why) { return {INFINITY, std::move(why)}; }

/// Complex numbers as pairs of floats.
Tensor real_parts(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype != DType::Complex64 && dtype != DType::Complex128) return tensor;
  return {dtype == DType::Complex64 ? DType::Float32 : DType::Float64,
          {2 * tensor.count()},
          tensor.data(),
          tensor.owner()};
}

template <class T>
double share_unequal(const Tensor& a, const Tensor& b) {
  int64_t unequal = 0;
  for (int64_t i = 0; i < a.count(); ++i) unequal += a.data<T>()[i] != b.data<T>()[i] ? 1 : 0;
  return static_cast<double>(unequal) / static_cast<double>(a.count());
}

template <class T>
Difference numeric_difference(const Tensor& actual, const Tensor& expected) {
  const Tensor a = reference::convert(actual, dtype_of<T>());
  const Tensor b = reference::convert(expected, dtype_of<T>());
  const double peak = peak_of(b);
  const double unit = peak > 0 ? 1 / peak : 1;
  double largest = 0;
  double error_squares = 0;
  double squares = 0;
  int64_t lone = 0;
  for (int64_t i = 0; i < a.count(); ++i) {
    const double x = a.data<T>()[i];
    const double y = b.data<T>()[i];
    if (!std::isfinite(x) || !std::isfinite(y)) {
      lone += x == y || (std::isnan(x) && std::isnan(y)) ? 0 : 1;
      continue;
    }
    const double gap = std::abs(x - y) * unit;
    largest = std::max(largest, gap);
    error_squares += gap * gap;
    squares += y * unit * y * unit;
  }
  if (lone > 0) {
    return incomparable(
        fmt::format("{} of {} values are infinite or NaN on one side only", lone, a.count()));
  }
  const double whole = std::max(largest, squares > 0 ? std::sqrt(error_squares / squares) : 0);
  const bool has_parts = whole > 0 && is_float(actual.dtype());
  return {has_parts ? std::max(whole, error_of_small_parts(a, b)) : whole};
}

template <class T>
double largest_finite(const Tensor& tensor) {
  T peak = 0;
  for (const T x : tensor.values<T>()) {
    if (std::abs(x) > peak && std::isfinite(x)) peak = std::abs(x);
  }
  return peak;
}

std::string kind_of(const Datum& datum) {
  if (const auto* items = std::get_if<Sequence>(&datum))
    return fmt::format("a sequence of {}", items->size());
  return datum.index() == 0 ? "nothing" : to_string(std::get<Tensor>(datum));
}

Difference unlike(const Datum& actual, const Datum& expected) {
  return incomparable(
      fmt::format("it is {}, and {} was expected", kind_of(actual), kind_of(expected)));
}

}  // namespace

Difference difference(const Tensor& actual, const Tensor& expected) {
  const Tensor a = real_parts(actual);
  const Tensor b = real_parts(expected);
  const bool is_text = a.dtype() == DType::String;
  if (actual.shape() != expected.shape() || a.count() != b.count() ||
      is_text != (b.dtype() == DType::String)) {
    return unlike(actual, expected);
  }
  if (a.count() == 0) return {};
  if (is_text) return {share_unequal<std::string>(a, b)};
  const auto numeric = [&] {
    const bool doubles = size_of(a.dtype()) > 4 || size_of(b.dtype()) > 4;
    return doubles ? numeric_difference<double>(a, b) : numeric_difference<float>(a, b);
  };
  if (is_float(a.dtype()) || is_float(b.dtype())) return numeric();
  const DType wide = reference::wide_type(a.dtype());
  const double share =
      share_unequal<int64_t>(reference::convert(a, wide), reference::convert(b, wide));
  // Bytes may be levels, which are near their neighbours, or classes, which are not.
  const bool bytes = is_integer(a.dtype()) && size_of(a.dtype()) == 1;
  return {bytes && share > 0 ? std::min(share, numeric().error) : share};
}

Difference difference(const Datum& actual, const Datum& expected) {
  if (actual.index() != expected.index()) return unlike(actual, expected);
  if (const auto* tensor = std::get_if<Tensor>(&actual))
    return difference(*tensor, std::get<Tensor>(expected));
  const auto* items = std::get_if<Sequence>(&actual);
  if (items == nullptr) return {};
  const auto& wanted = std::get<Sequence>(expected);
  if (items->size() != wanted.size()) return unlike(actual, expected);
  Difference worst;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (Difference item = difference((*items)[i], wanted[i]); item.error >= worst.error)
      worst = std::move(item);
  }
  return worst;
}

double largest_error(const Data& actual, const Data& expected) {
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i)
    largest = std::max(largest, difference(actual.at(i), expected[i]).error);
  return largest;
}

double peak_of(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return 0;
  return tensor.dtype() == DType::Float64
             ? largest_finite<double>(tensor)
             : largest_finite<float>(reference::convert(tensor, DType::Float32));
}

}  // namespace conrod::tools
