#pragma once

#include <string>
#include <vector>

namespace conrod::tools {

/// Fails unless `path` can be written, and promises no other format than `extensions` do. That
/// keeps a slip from overwriting a model or a sample. `content` is as in "an HTML page".
/// A name with no extension may replace only a file that starts with `opening`.
void check_output_name(const std::string& path, std::string_view content,
                       const std::vector<std::string>& extensions, std::string_view opening = "");

}  // namespace conrod::tools
