#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace conrod {

/// An element type, numbered as ONNX numbers it. Types narrower than a byte take one byte each,
/// with the value in the low bits and zeros above, as in numpy's ml_dtypes.
enum class DType : uint8_t {
  Float32 = 1,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Float64,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
  Float6E2M3,
  Float6E3M2,
};

/// The name that numpy or ml_dtypes gives it, such as "float32".
std::string to_string(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
std::optional<DType> dtype_numbered(int64_t onnx_number);

/// The bytes that one element takes in a `Tensor`.
int64_t size_of(DType dtype);
int bits_of(DType dtype);

bool is_float(DType dtype);
inline bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
/// Signed or unsigned, but not Bool.
bool is_integer(DType dtype);
bool is_unsigned(DType dtype);

}  // namespace conrod
