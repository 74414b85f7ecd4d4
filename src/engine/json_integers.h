#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

namespace conrod::engine {

/// Whether each number in `value`, at any depth, is an int64. The library converts others without a
/// word, and out of range that is undefined.
inline bool has_only_integers(const nlohmann::json& value) {
  if (value.is_structured()) return std::all_of(value.begin(), value.end(), has_only_integers);
  return !value.is_number_float() &&
         (!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX);
}

}  // namespace conrod::engine
