// Zip archives, which engine files and .npz files both are. The zip libraries can neither align a
// member nor hand it out in place.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace conrod::engine {

struct ZipMember {
  std::string name;
  Bytes content;
};

/// Writes the members uncompressed, atomically and reproducibly. Each starts on a cache line, and
/// a large one on a page.
void write_zip(const std::string& path, const std::vector<ZipMember>& members);
/// The same archive in memory.
Bytes zipped(const std::vector<ZipMember>& members);

/// The members in order, checked against their CRCs. Those that are stored share `archive`'s
/// memory. An error gives the reason alone, for the caller to say which file it means.
std::vector<ZipMember> read_zip(const Bytes& archive);

/// The name of the first member, if `head` is the start of an archive.
std::optional<std::string> first_zip_member(std::string_view head);

}  // namespace conrod::engine
