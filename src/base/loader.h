// Finding code on the disk, and loading it.
#pragma once

#include <string>
#include <vector>

namespace conrod {

/// The running program's own file, or nothing if the system does not say.
std::string program_path();

/// The file from which the code at `address` was loaded.
std::string path_of_code(const void* address);

/// The existing paths below `folder` that a shell's `pattern` matches, sorted.
std::vector<std::string> matching_paths(const std::string& folder, const std::string& pattern);

/// Loads the library at `path` for good, and gives its `symbol` or null. Fails with the loader's
/// own words if the library, or anything that it needs, cannot be loaded.
void* load_symbol(const std::string& path, const char* symbol);

}  // namespace conrod
