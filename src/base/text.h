#pragma once

#include <fmt/core.h>

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace conrod {

/// The items of `range`, each turned into text by `show`, with `separator` between them.
template <class Range, class Show>
std::string join(const Range& range, std::string_view separator, Show show) {
  std::string text;
  bool first = true;
  for (const auto& item : range) {
    if (!first) text += separator;
    text += show(item);
    first = false;
  }
  return text;
}

template <class Range>
std::string join(const Range& range, std::string_view separator) {
  return join(range, separator, [](const auto& item) { return fmt::format("{}", item); });
}

/// `text` with control characters and malformed UTF-8 escaped, so that it cannot drive a terminal.
std::string printable(std::string_view text);

/// A name that the user chose, printable and between single quotes.
std::string in_quotes(std::string_view name);

/// For example "12.3 MB".
std::string human_bytes(int64_t bytes);

/// A type of ours that has a `to_string` can be an argument of `fmt::format` and `fail`.
template <class T>
concept Printable = !std::is_arithmetic_v<T> && requires(const T& value) {
  { to_string(value) } -> std::same_as<std::string>;
};

}  // namespace conrod

template <conrod::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};
