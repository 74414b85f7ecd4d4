#include "base/settings.h"

#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/system.h"
#include "base/text.h"

namespace conrod {

int64_t parse_bytes(std::string_view name, std::string_view given) {
  std::string text;
  for (const unsigned char letter : given) {
    if (std::isspace(letter) == 0) text += static_cast<char>(std::tolower(letter));
  }
  if (text.ends_with('b')) text.pop_back();
  const bool binary = text.ends_with('i');
  if (binary) text.pop_back();
  const size_t unit = text.empty() ? std::string::npos : std::string_view("kmgt").find(text.back());
  if (unit != std::string::npos) text.pop_back();

  double amount = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (unit != std::string::npos) amount *= std::pow(binary ? 1024 : 1000, unit + 1);
  CONROD_CHECK(
      error == std::errc() && end == text.data() + text.size() && amount >= 0 && amount < 0x1p62,
      "{} is {}, which is not a number of bytes\n  give one such as 500MB or 2GiB", name,
      in_quotes(given));
  return static_cast<int64_t>(amount);
}

std::optional<int64_t> bytes_setting(const char* name) {
  const std::optional<std::string> given = environment(name);
  return given ? std::optional(parse_bytes(name, *given)) : std::nullopt;
}

}  // namespace conrod
