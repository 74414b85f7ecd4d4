#pragma once

#include <cstdint>
#include <optional>

namespace conrod {

/// An environment variable that holds a number of bytes, such as 1000000, 500M, 1.5GB or 2GiB.
/// Nothing if it is unset, and an error if it holds anything else.
std::optional<int64_t> bytes_setting(const char* name);

}  // namespace conrod
