// The files in which a cache keeps its answers for other processes. No failure here is an error:
// it only costs time.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace conrod::cache_folder {

/// Nothing if the entry is missing or damaged, or if another user could have written it.
std::optional<Bytes> read(const std::string& folder, const std::string& key);

void write(const std::string& folder, const std::string& key, std::string_view answer);

/// Removes the entries that were used longest ago, until the rest take at most `bytes` on disk.
/// Files of other kinds stay.
void trim(const std::string& folder, int64_t bytes);

}  // namespace conrod::cache_folder
