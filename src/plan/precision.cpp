#include "plan/precision.h"

#include <array>

namespace conrod::plan {
namespace {

constexpr std::array<std::string_view, 4> kNames = {"fp32", "tf32", "fp16", "bf16"};

}  // namespace

std::string to_string(Precision precision) {
  return std::string(kNames.at(static_cast<size_t>(precision)));
}

std::optional<Precision> precision_named(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<Precision>(i);
  }
  return std::nullopt;
}

DType storage_type(Precision precision) {
  if (precision == Precision::Fp16) return DType::Float16;
  return precision == Precision::Bf16 ? DType::BFloat16 : DType::Float32;
}

}  // namespace conrod::plan
