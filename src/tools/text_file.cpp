#include "tools/text_file.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace conrod::tools {
namespace {

template <class T>
std::optional<T> whole_text_as(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && stop == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string_view text_in(std::string_view content) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  CONROD_CHECK(content.find('\0') == std::string_view::npos,
               "it is not UTF-8 text\n  if it is UTF-16, save it as UTF-8");
  if (content.starts_with(kByteOrderMark)) content.remove_prefix(kByteOrderMark.size());
  return trimmed(content);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::vector<std::string_view> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view part = trimmed(text.substr(start, end - start));
    if (!part.empty()) parts.push_back(part);
    start = end + 1;
  }
  return parts;
}

std::string_view unquoted(std::string_view text) {
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::optional<double> number_in(std::string_view text) {
  const size_t bar = text.find('/');
  const auto above = whole_text_as<double>(text.substr(0, bar));
  const auto below =
      bar == std::string_view::npos ? 1.0 : whole_text_as<double>(text.substr(bar + 1));
  if (!above || !below || !std::isfinite(*above / *below)) return std::nullopt;
  return *above / *below;
}

std::optional<int64_t> integer_in(std::string_view text) { return whole_text_as<int64_t>(text); }

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() &&
         std::ranges::equal(path.substr(path.size() - extension.size()), extension,
                            [](unsigned char a, char b) { return std::tolower(a) == b; });
}

}  // namespace conrod::tools
