#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace conrod {

/// A number of bytes, such as 1000000, 500M, 1.5GB or 2GiB. An error calls it by `name`.
int64_t parse_bytes(std::string_view name, std::string_view given);

/// The same from an environment variable. Nothing if it is unset.
std::optional<int64_t> bytes_setting(const char* name);

}  // namespace conrod
