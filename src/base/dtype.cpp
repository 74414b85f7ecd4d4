#include "base/dtype.h"

#include <array>

namespace conrod {
namespace {

enum class Family : uint8_t { Float, Signed, Unsigned, Other };

struct Row {
  std::string_view name;
  int bits;
  Family family;
};

constexpr std::array<Row, 28> kRows = {{
    {"float32", 32, Family::Float},      {"uint8", 8, Family::Unsigned},
    {"int8", 8, Family::Signed},         {"uint16", 16, Family::Unsigned},
    {"int16", 16, Family::Signed},       {"int32", 32, Family::Signed},
    {"int64", 64, Family::Signed},       {"string", 8 * sizeof(std::string), Family::Other},
    {"bool", 8, Family::Other},          {"float16", 16, Family::Float},
    {"float64", 64, Family::Float},      {"uint32", 32, Family::Unsigned},
    {"uint64", 64, Family::Unsigned},    {"complex64", 64, Family::Other},
    {"complex128", 128, Family::Other},  {"bfloat16", 16, Family::Float},
    {"float8_e4m3fn", 8, Family::Float}, {"float8_e4m3fnuz", 8, Family::Float},
    {"float8_e5m2", 8, Family::Float},   {"float8_e5m2fnuz", 8, Family::Float},
    {"uint4", 4, Family::Unsigned},      {"int4", 4, Family::Signed},
    {"float4_e2m1fn", 4, Family::Float}, {"float8_e8m0fnu", 8, Family::Float},
    {"uint2", 2, Family::Unsigned},      {"int2", 2, Family::Signed},
    {"float6_e2m3fn", 6, Family::Float}, {"float6_e3m2fn", 6, Family::Float},
}};

const Row& row(DType dtype) { return kRows.at(static_cast<size_t>(dtype) - 1); }

}  // namespace

std::string to_string(DType dtype) { return std::string(row(dtype).name); }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i + 1);
  }
  return std::nullopt;
}

std::optional<DType> dtype_numbered(int64_t onnx_number) {
  if (onnx_number < 1 || onnx_number > std::ssize(kRows)) return std::nullopt;
  return static_cast<DType>(onnx_number);
}

int64_t size_of(DType dtype) { return (row(dtype).bits + 7) / 8; }
int bits_of(DType dtype) { return row(dtype).bits; }
bool is_float(DType dtype) { return row(dtype).family == Family::Float; }
bool is_integer(DType dtype) { return row(dtype).family == Family::Signed || is_unsigned(dtype); }
bool is_unsigned(DType dtype) { return row(dtype).family == Family::Unsigned; }

}  // namespace conrod
