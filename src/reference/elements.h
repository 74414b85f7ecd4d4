// Arithmetic is written for four wide types. These functions lead to and from all the others.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/tensor.h"
#include "ir/ops.h"

namespace conrod::reference {

/// Float32, Float64, Int64 or UInt64: whichever holds every value of `dtype`. Fails if none does.
DType wide_type(DType dtype);

/// Calls `body` with a zero of the wide type of `dtype`.
template <class Body>
decltype(auto) with_wide_type(DType dtype, const Body& body) {
  switch (wide_type(dtype)) {
    case DType::Float32: return body(float{});
    case DType::Float64: return body(double{});
    case DType::Int64: return body(int64_t{});
    default: return body(uint64_t{});
  }
}

/// As `with_wide_type`, for work that is done in floating point.
template <class Body>
decltype(auto) with_float_type(DType dtype, const Body& body) {
  return wide_type(dtype) == DType::Float32 ? body(float{}) : body(double{});
}

/// Reads `count` elements of `dtype` as `wide_type(dtype)`.
void widen(DType dtype, const void* from, void* to, int64_t count);
/// Writes `count` elements of a `wide` type as `dtype`, the way `Fn::Cast` does.
void narrow(DType wide, const void* from, DType dtype, void* to, int64_t count);

/// The elements that a loop widens at a time.
constexpr int64_t kChunk = 512;

/// The type in which sums and products of `T` wrap, where they would overflow.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
bool is_nan(T x) {
  return std::is_floating_point_v<T> && std::isnan(x);
}

/// A NaN wins, as it does in `larger`.
template <class T>
T smaller(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

template <class T>
T larger(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

/// What a scatter that does not replace makes of an element.
template <class T>
T combined(ir::op::Combine combine, T old, T update) {
  using ir::op::Combine;
  switch (combine) {
    case Combine::Add: return Wrapping<T>(old) + Wrapping<T>(update);
    case Combine::Mul: return Wrapping<T>(old) * Wrapping<T>(update);
    case Combine::Min: return smaller(old, update);
    default: return larger(old, update);
  }
}

/// The wide scalar that no value of `dtype` lies above, or with `lowest`, below.
Tensor extreme(DType dtype, bool lowest);

}  // namespace conrod::reference
