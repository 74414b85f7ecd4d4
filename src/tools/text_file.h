// Text as people save it: with any line ends, a byte-order mark, blank lines and stray spaces.
// An error here gives the reason alone, for the caller to say which file it means.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace conrod::tools {

/// A file's content without its byte-order mark and outer spaces. Fails unless it is UTF-8 text.
std::string_view text_in(std::string_view content);

std::string_view trimmed(std::string_view text);

/// The trimmed parts between any of `separators`, but for the empty ones.
std::vector<std::string_view> parts_of(std::string_view text, std::string_view separators);
inline std::vector<std::string_view> lines_of(std::string_view text) {
  return parts_of(text, "\r\n");
}

/// `text` without the quotes around it, if it has any.
std::string_view unquoted(std::string_view text);

/// A finite decimal number, or a fraction such as 1/255.
std::optional<double> number_in(std::string_view text);
std::optional<int64_t> integer_in(std::string_view text);

/// `extension` is in lower case, with its dot.
bool has_extension(std::string_view path, std::string_view extension);

}  // namespace conrod::tools
