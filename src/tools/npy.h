// numpy's file format.
#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/tensor.h"

namespace conrod::tools {

bool is_npy(std::string_view content);

/// Reads either order and either byte order. numpy saves the types of ml_dtypes as nameless bytes,
/// which are taken for `wanted` if that is such a type of their width.
Tensor parse_npy(const Bytes& content, std::optional<DType> wanted);

Bytes to_npy(const Tensor& tensor);

}  // namespace conrod::tools
