#include "reference/elements.h"

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/half.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "reference/evaluate.h"
#include "reference/minifloat.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

template <class From, class To, class Change>
void each(const void* from, void* to, int64_t count, Change change) {
  const auto* __restrict in = static_cast<const From*>(from);
  auto* __restrict out = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<To>(change(in[i]));
}

template <class From, class To>
void each(const void* from, void* to, int64_t count) {
  each<From, To>(from, to, count, [](From x) { return x; });
}

#if defined(__x86_64__)
[[gnu::target("avx2"), gnu::flatten]] void halve_with_avx2(const float* from, void* to,
                                                           int64_t count) {
  each<float, uint16_t>(from, to, count, [](float x) { return to_float16(x); });
}
#endif

void halve(const float* from, void* to, int64_t count) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return halve_with_avx2(from, to, count);
#endif
  each<float, uint16_t>(from, to, count, [](float x) { return to_float16(x); });
}

void widen_signed_bits(int bits, const void* from, void* to, int64_t count) {
  const int sign = 1 << (bits - 1);
  each<uint8_t, int64_t>(from, to, count, [=](int x) { return ((x % (2 * sign)) ^ sign) - sign; });
}

/// Integers wrap.
void narrow_integers(const void* from, DType dtype, void* to, int64_t count) {
  switch (const int bits = bits_of(dtype)) {
    case 64: return each<uint64_t, uint64_t>(from, to, count);
    case 32: return each<uint64_t, uint32_t>(from, to, count);
    case 16: return each<uint64_t, uint16_t>(from, to, count);
    default:
      return each<uint64_t, uint8_t>(from, to, count,
                                     [=](uint64_t x) { return x & ((1U << bits) - 1); });
  }
}

/// Floats truncate and saturate.
template <class T>
void truncate_floats(const T* from, DType dtype, void* to, int64_t count) {
  const bool is_signed = !is_unsigned(dtype);
  const int value_bits = bits_of(dtype) - (is_signed ? 1 : 0);
  const uint64_t most = UINT64_MAX >> (64 - value_bits);
  const T beyond = std::ldexp(T{1}, value_bits);
  const auto truncate = [=](T x) -> uint64_t {
    if (x >= 0) return x < beyond ? static_cast<uint64_t>(x) : most;
    if (!is_signed || std::isnan(x)) return 0;
    return x > -beyond ? static_cast<int64_t>(x) : ~most;
  };
  std::array<uint64_t, kChunk> integers;
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t part = std::min(kChunk, count - at);
    each<T, uint64_t>(from + at, integers.data(), part, truncate);
    narrow_integers(integers.data(), dtype, static_cast<char*>(to) + at * size_of(dtype), part);
  }
}

template <class T>
void narrow_from(const T* from, DType dtype, void* to, int64_t count) {
  const auto encode = [=](T x) { return encode_minifloat(dtype, static_cast<double>(x)); };
  switch (dtype) {
    case DType::Bool: return each<T, uint8_t>(from, to, count, [](T x) { return x != 0; });
    case DType::Float32: return each<T, float>(from, to, count);
    case DType::Float64: return each<T, double>(from, to, count);
    case DType::BFloat16:
      return each<T, uint16_t>(from, to, count,
                               [](T x) { return to_bfloat16(static_cast<float>(x)); });
    case DType::Float16:
      if constexpr (std::is_same_v<T, float>) return halve(from, to, count);
      return each<T, uint16_t>(from, to, count, encode);
    default: break;
  }
  if (!is_integer(dtype)) return each<T, uint8_t>(from, to, count, encode);
  if constexpr (std::is_floating_point_v<T>) return truncate_floats(from, dtype, to, count);
  narrow_integers(from, dtype, to, count);
}

}  // namespace

DType wide_type(DType dtype) {
  if (dtype == DType::Float32 || dtype == DType::Float64 || dtype == DType::UInt64) return dtype;
  if (is_float(dtype)) return DType::Float32;
  CONROD_CHECK(is_integer(dtype) || dtype == DType::Bool, "there is no arithmetic on {}", dtype);
  return DType::Int64;
}

void widen(DType dtype, const void* from, void* to, int64_t count) {
  switch (dtype) {
    case DType::Float32:
    case DType::Float64:
    case DType::Int64:
    case DType::UInt64: std::memcpy(to, from, count * size_of(dtype)); return;
    case DType::Float16:
      return each<uint16_t, float>(from, to, count, [](uint16_t x) { return from_float16(x); });
    case DType::BFloat16:
      return each<uint16_t, float>(from, to, count, [](uint16_t x) { return from_bfloat16(x); });
    case DType::Bool: return each<uint8_t, int64_t>(from, to, count, [](int x) { return x != 0; });
    case DType::UInt2:
    case DType::UInt4:
    case DType::UInt8: return each<uint8_t, int64_t>(from, to, count);
    case DType::UInt16: return each<uint16_t, int64_t>(from, to, count);
    case DType::UInt32: return each<uint32_t, int64_t>(from, to, count);
    case DType::Int2:
    case DType::Int4: return widen_signed_bits(bits_of(dtype), from, to, count);
    case DType::Int8: return each<int8_t, int64_t>(from, to, count);
    case DType::Int16: return each<int16_t, int64_t>(from, to, count);
    case DType::Int32: return each<int32_t, int64_t>(from, to, count);
    default:
      return each<uint8_t, float>(from, to, count,
                                  [=](uint8_t x) { return decode_minifloat(dtype, x); });
  }
}

void narrow(DType wide, const void* from, DType dtype, void* to, int64_t count) {
  with_wide_type(wide,
                 [&]<class T>(T) { narrow_from(static_cast<const T*>(from), dtype, to, count); });
}

Tensor extreme(DType dtype, bool lowest) {
  if (dtype == DType::Bool) return Tensor::scalar<int64_t>(lowest ? 0 : 1);
  const Tensor infinity = Tensor::scalar(lowest ? -INFINITY : INFINITY);
  return convert(is_float(dtype) ? infinity : convert(infinity, dtype), wide_type(dtype));
}

Tensor convert(const Tensor& tensor, DType to) {
  const DType from = tensor.dtype();
  if (from == to) return tensor;
  const DType wide = wide_type(from);
  Tensor result(to, tensor.shape());
  ThreadPool::shared().for_ranges(tensor.count(), kGrain, [&](int64_t begin, int64_t end) {
    if (from == wide) {
      return narrow(wide, address(tensor, begin), to, address(result, begin), end - begin);
    }
    if (to == wide) return widen(from, address(tensor, begin), address(result, begin), end - begin);
    alignas(double) std::array<std::byte, kChunk * sizeof(double)> chunk;
    for (int64_t at = begin; at < end; at += kChunk) {
      const int64_t count = std::min(kChunk, end - at);
      widen(from, address(tensor, at), chunk.data(), count);
      narrow(wide, chunk.data(), to, address(result, at), count);
    }
  });
  return result;
}

}  // namespace conrod::reference
