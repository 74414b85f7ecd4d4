#pragma once

#include <string>
#include <vector>

namespace conrod::tools {

/// Fails unless `path` can be written, and promises no other format than `extensions` do. That
/// keeps a slip from overwriting a model or a sample. `content` is as in "an HTML page".
void check_output_name(const std::string& path, std::string_view content,
                       const std::vector<std::string>& extensions);

}  // namespace conrod::tools
