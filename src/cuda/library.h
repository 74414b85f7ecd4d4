// NVIDIA's libraries are loaded when they are first needed, and declared here rather than through
// their headers, so that Conrod builds and starts on a machine that has none of them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system.h"

namespace conrod::cuda {

/// The first of `names` that loads, from the loader's path or from a CUDA toolkit.
std::optional<SharedLibrary> open_nvidia_library(const std::vector<std::string>& names);

/// A function that returns a status, 0 for success.
template <class... Args>
class Entry {
 public:
  using Explain = std::string (*)(int status);

  Entry(const SharedLibrary& library, const char* name, Explain explain)
      : function_(reinterpret_cast<int (*)(Args...)>(library.find(name))),
        name_(name),
        explain_(explain) {}

  explicit operator bool() const { return function_ != nullptr; }

  int status(Args... args) const {
    CONROD_CHECK(function_ != nullptr, "the installed NVIDIA library lacks {}\n  update it", name_);
    return function_(args...);
  }

  /// Fails unless it succeeds.
  void operator()(Args... args) const {
    const int result = status(args...);
    CONROD_CHECK(result == 0, "{} failed: {}", name_, explain_(result));
  }

 private:
  int (*function_)(Args...);
  const char* name_;
  Explain explain_;
};

}  // namespace conrod::cuda

/// Declares a member of a struct that has a `library` and a static `explain`.
#define CONROD_ENTRY(member, symbol, ...) \
  Entry<__VA_ARGS__> member { library, symbol, explain }
