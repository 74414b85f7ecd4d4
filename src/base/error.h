#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace conrod {

/// Every failure. The first line says what is wrong and where; further lines, indented by two
/// spaces, give the evidence and then the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(format, fmt::make_format_args(args...));
}

}  // namespace conrod

/// Fails unless `condition` holds. A macro, so that the message costs nothing until it is needed.
#define CONROD_CHECK(condition, ...) ((condition) ? void() : ::conrod::fail(__VA_ARGS__))
