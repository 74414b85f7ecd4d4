// Elementwise functions.
#include <array>
#include <cstring>
#include <numbers>

#include "base/error.h"
#include "reference/chunks.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "reference/operations.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

using ir::Fn;

/// A run of elements of each operand, and room for as many results.
template <class T>
struct Run {
  const T* a;
  const T* b;
  T* out;
  int64_t count;

  template <class Function>
  void each(Function function) const {
    const T* __restrict x = a;
    const T* __restrict y = b;
    T* __restrict result = out;
    for (int64_t i = 0, n = count; i < n; ++i) result[i] = static_cast<T>(function(x[i], y[i]));
  }
};

template <class T>
using Unary = T (*)(T);

/// The functions whose own cost dwarfs that of a call.
template <class T>
Unary<T> costly_function(Fn fn) {
  constexpr T kHalfRoot = std::numbers::sqrt2_v<T> / 2;
  switch (fn) {
    case Fn::Floor: return [](T x) { return std::floor(x); };
    case Fn::Ceil: return [](T x) { return std::ceil(x); };
    case Fn::Round: return [](T x) { return std::nearbyint(x); };
    case Fn::Sqrt: return [](T x) { return std::sqrt(x); };
    case Fn::Exp: return [](T x) { return std::exp(x); };
    case Fn::Log: return [](T x) { return std::log(x); };
    case Fn::Sin: return [](T x) { return std::sin(x); };
    case Fn::Cos: return [](T x) { return std::cos(x); };
    case Fn::Tan: return [](T x) { return std::tan(x); };
    case Fn::Asin: return [](T x) { return std::asin(x); };
    case Fn::Acos: return [](T x) { return std::acos(x); };
    case Fn::Atan: return [](T x) { return std::atan(x); };
    case Fn::Sinh: return [](T x) { return std::sinh(x); };
    case Fn::Cosh: return [](T x) { return std::cosh(x); };
    case Fn::Tanh: return [](T x) { return std::tanh(x); };
    case Fn::Asinh: return [](T x) { return std::asinh(x); };
    case Fn::Acosh: return [](T x) { return std::acosh(x); };
    case Fn::Atanh: return [](T x) { return std::atanh(x); };
    case Fn::Erf: return [](T x) { return std::erf(x); };
    case Fn::Sigmoid: return [](T x) { return 1 / (1 + std::exp(-x)); };
    case Fn::Softplus:
      return [](T x) { return std::max(x, T{0}) + std::log1p(std::exp(-std::abs(x))); };
    case Fn::Gelu: return [](T x) { return x / 2 * std::erfc(-x * kHalfRoot); };
    case Fn::GeluTanh:
      return [](T x) {
        constexpr T kSlope = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
        return x / 2 * (1 + std::tanh(kSlope * (x + T(0.044715) * x * x * x)));
      };
    default: return nullptr;
  }
}

/// Turns a remainder with the dividend's sign into one with the divisor's.
template <class T>
T with_sign_of(T divisor, T rest) {
  return rest != 0 && (rest < T{0}) != (divisor < T{0}) ? rest + divisor : rest;
}

template <std::floating_point T>
void apply_own(Fn fn, DType dtype, const Run<T>& run) {
  switch (fn) {
    case Fn::Abs: return run.each([](T a, T) { return std::abs(a); });
    case Fn::Div: return run.each([](T a, T b) { return a / b; });
    case Fn::Rem: return run.each([](T a, T b) { return std::fmod(a, b); });
    case Fn::Mod:
      return run.each([](T a, T b) { return std::copysign(with_sign_of(b, std::fmod(a, b)), b); });
    case Fn::Pow: return run.each([](T a, T b) { return std::pow(a, b); });
    default: break;
  }
  const Unary<T> function = costly_function<T>(fn);
  CONROD_CHECK(function != nullptr, "there is no {} of {}", fn, dtype);
  run.each([=](T a, T) { return function(a); });
}

template <class T>
bool is_minus_one(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <class T>
T quotient(T a, T b) {
  if (b == 0) return 0;
  return is_minus_one(b) ? -static_cast<uint64_t>(a) : a / b;
}

template <class T>
T rest(T a, T b) {
  return b == 0 || is_minus_one(b) ? 0 : a % b;
}

template <class T>
T power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && !is_minus_one(base)) return 0;
  uint64_t result = 1;
  for (uint64_t square = base, bits = exponent; bits != 0; bits /= 2, square *= square) {
    if (bits % 2 == 1) result *= square;
  }
  return static_cast<T>(result);
}

template <std::integral T>
void apply_own(Fn fn, DType dtype, const Run<T>& run) {
  using Bits = uint64_t;
  switch (fn) {
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round: return run.each([](T a, T) { return a; });
    case Fn::Abs: return run.each([](T a, T) { return std::cmp_less(a, 0) ? -Bits(a) : Bits(a); });
    case Fn::Div: return run.each(quotient<T>);
    case Fn::Rem: return run.each(rest<T>);
    case Fn::Mod: return run.each([](T a, T b) { return with_sign_of(b, rest(a, b)); });
    case Fn::Pow: return run.each(power<T>);
    case Fn::Not:
      return run.each([all = dtype == DType::Bool ? T{1} : ~T{0}](T a, T) { return a ^ all; });
    case Fn::And: return run.each([](T a, T b) { return a & b; });
    case Fn::Or: return run.each([](T a, T b) { return a | b; });
    case Fn::Xor: return run.each([](T a, T b) { return a ^ b; });
    case Fn::ShiftLeft: return run.each([](Bits a, Bits b) { return b < 64 ? a << b : 0; });
    case Fn::ShiftRight:
      return run.each([](T a, Bits b) { return b < 64 ? a >> b : a >> 63 >> 1; });
    default: fail("there is no {} of {}", fn, dtype);
  }
}

template <class T>
void apply(Fn fn, DType dtype, const Run<T>& run) {
  using W = Wrapping<T>;
  switch (fn) {
    case Fn::Neg: return run.each([](W a, W) { return -a; });
    case Fn::Sign: return run.each([](T a, T) { return a > 0 ? 1 : a < T{0} ? T(-1) : a; });
    case Fn::IsNan: return run.each([](T a, T) { return is_nan(a); });
    case Fn::Add: return run.each([](W a, W b) { return a + b; });
    case Fn::Sub: return run.each([](W a, W b) { return a - b; });
    case Fn::Mul: return run.each([](W a, W b) { return a * b; });
    case Fn::Min: return run.each([](T a, T b) { return smaller(a, b); });
    case Fn::Max: return run.each([](T a, T b) { return larger(a, b); });
    case Fn::Equal: return run.each([](T a, T b) { return a == b; });
    case Fn::Less: return run.each([](T a, T b) { return a < b; });
    case Fn::LessEqual: return run.each([](T a, T b) { return a <= b; });
    default: return apply_own(fn, dtype, run);
  }
}

/// `count` wide elements of `x`, which lie `step` (0 or 1) apart: in place if they can be.
template <class T>
const T* fetch(const Tensor& x, int64_t offset, int64_t step, int64_t count, T* room) {
  if (step != 0 && x.dtype() == dtype_of<T>()) return x.data<T>() + offset;
  widen(x.dtype(), address(x, offset), room, step != 0 ? count : 1);
  if (step == 0) std::fill_n(room, count, T{room[0]});
  return room;
}

template <class T>
void apply_rows(Fn fn, const Rows& rows, const Tensors& operands, const Tensor& result) {
  const Rows::Offsets& steps = rows.steps();
  const bool direct = result.dtype() == dtype_of<T>();
  rows.for_each([&](int64_t position, const Rows::Offsets& offsets, int64_t count) {
    std::array<std::array<T, kChunk>, 3> room;
    std::array<const T*, 2> in{};
    for (int64_t at = 0; at < count; at += kChunk) {
      const int64_t part = std::min(kChunk, count - at);
      for (size_t i = 0; i < operands.size(); ++i) {
        if (at > 0 && steps[i] == 0) continue;
        in[i] = fetch(operands[i], offsets[i] + at * steps[i], steps[i], part, room[i].data());
      }
      T* out = direct ? result.data<T>() + position + at : room[2].data();
      apply(fn, operands[0].dtype(), Run<T>{in[0], in[operands.size() - 1], out, part});
      if (!direct) narrow(dtype_of<T>(), out, result.dtype(), address(result, position + at), part);
    }
  });
}

Rows rows_of(const Shape& shape, const Tensor& a, const Tensor& b) {
  const int64_t count = element_count(shape);
  const auto is_plain = [&](const Tensor& x) { return x.count() == count || x.count() == 1; };
  if (is_plain(a) && is_plain(b)) {
    return Rows({Rows::Axis{count, {a.count() > 1, b.count() > 1}}});
  }
  return {shape,
          {broadcast_strides(a.shape(), shape.size()), broadcast_strides(b.shape(), shape.size())}};
}

Tensor equal_strings(const Tensors& operands, const Shape& shape) {
  const Tensor a = broadcast(operands[0], shape);
  const Tensor b = broadcast(operands[1], shape);
  Tensor result(DType::Bool, shape);
  std::ranges::transform(a.values<std::string>(), b.values<std::string>(), result.data<bool>(),
                         std::equal_to());
  return result;
}

void check_same_width(DType from, DType to) {
  CONROD_CHECK(bits_of(from) == bits_of(to), "{} and {} differ in width", from, to);
}

Tensor bitcast(const Tensor& x, DType to) {
  check_same_width(x.dtype(), to);
  return {to, x.shape(), x.data(), x.owner()};
}

bool goes_through_doubles(Fn fn, DType dtype) {
  return is_integer(dtype) && fn >= Fn::Sqrt && fn <= Fn::GeluTanh;
}

/// The wide elements of `x`: in place if they can be.
template <class T>
const T* widened(const Chunk& x, int64_t count, T* room) {
  if (x.dtype == dtype_of<T>()) return static_cast<const T*>(x.data);
  widen(x.dtype, x.data, room, count);
  return room;
}

void cast_chunk(const Chunk& x, DType to, void* result, int64_t count) {
  if (x.dtype == to) return void(std::memcpy(result, x.data, count * size_of(to)));
  with_wide_type(x.dtype, [&]<class T>(T) {
    std::array<T, kChunk> room;
    narrow(dtype_of<T>(), widened(x, count, room.data()), to, result, count);
  });
}

template <size_t Size>
void choose_chunk(std::span<const Chunk> operands, void* result, int64_t count) {
  const auto* holds = static_cast<const uint8_t*>(operands[0].data);
  for (int64_t i = 0; i < count; ++i) {
    const auto* from = static_cast<const char*>(operands[holds[i] != 0 ? 1 : 2].data);
    std::memcpy(static_cast<char*>(result) + i * Size, from + i * Size, Size);
  }
}

}  // namespace

DType mapped_type(const ir::op::Map& op, std::span<const Chunk> operands) {
  if (op.fn == Fn::Cast || op.fn == Fn::Bitcast) return op.to;
  return ir::gives_bool(op.fn) ? DType::Bool : operands[op.fn == Fn::Where ? 1 : 0].dtype;
}

void map_chunk(const ir::op::Map& op, std::span<const Chunk> operands, void* result,
               int64_t count) {
  const DType dtype = operands[0].dtype;
  const DType to = mapped_type(op, operands);
  if (op.fn == Fn::Cast) return cast_chunk(operands[0], to, result, count);
  if (op.fn == Fn::Bitcast) {
    check_same_width(dtype, to);
    return cast_chunk(operands[0], dtype, result, count);
  }
  if (op.fn == Fn::Where) {
    switch (size_of(to)) {
      case 1: return choose_chunk<1>(operands, result, count);
      case 2: return choose_chunk<2>(operands, result, count);
      case 4: return choose_chunk<4>(operands, result, count);
      default: return choose_chunk<8>(operands, result, count);
    }
  }
  if (goes_through_doubles(op.fn, dtype)) {
    std::array<std::array<double, kChunk>, 2> room;
    cast_chunk(operands[0], DType::Float64, room[0].data(), count);
    map_chunk(op, std::array{Chunk{DType::Float64, room[0].data()}}, room[1].data(), count);
    return cast_chunk({DType::Float64, room[1].data()}, to, result, count);
  }
  with_wide_type(dtype, [&]<class T>(T) {
    std::array<std::array<T, kChunk>, 3> room;
    const T* a = widened(operands[0], count, room[0].data());
    const T* b = operands.size() > 1 ? widened(operands[1], count, room[1].data()) : a;
    const bool direct = to == dtype_of<T>();
    apply(op.fn, dtype, Run<T>{a, b, direct ? static_cast<T*>(result) : room[2].data(), count});
    if (!direct) narrow(dtype_of<T>(), room[2].data(), to, result, count);
  });
}

Tensor map(const ir::op::Map& op, const Tensors& operands) {
  const DType dtype = operands[0].dtype();
  if (op.fn == Fn::Cast) return convert(operands[0], op.to);
  if (op.fn == Fn::Bitcast) return bitcast(operands[0], op.to);

  Shape shape = operands[0].shape();
  for (const Tensor& operand : operands) {
    if (operand.shape() != shape) shape = broadcast_shapes(shape, operand.shape());
  }
  if (op.fn == Fn::Where) return where(operands, shape);
  if (op.fn == Fn::Equal && dtype == DType::String) return equal_strings(operands, shape);
  if (goes_through_doubles(op.fn, dtype)) {
    return convert(map(op, {convert(operands[0], DType::Float64)}), dtype);
  }

  const Rows rows = rows_of(shape, operands.front(), operands.back());
  Tensor result(ir::gives_bool(op.fn) ? DType::Bool : dtype, std::move(shape));
  with_wide_type(dtype, [&]<class T>(T) { apply_rows<T>(op.fn, rows, operands, result); });
  return result;
}

}  // namespace conrod::reference
