#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/dtype.h"

namespace conrod::plan {

/// How float32 contractions are computed. Sums are always float32.
enum class Precision : uint8_t { Fp32, Tf32, Fp16, Bf16 };

/// For example "fp16".
std::string to_string(Precision precision);
std::optional<Precision> precision_named(std::string_view name);

/// The type in which activations are stored.
DType storage_type(Precision precision);

}  // namespace conrod::plan
