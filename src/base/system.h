// What the process can learn about, and load from, its machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace conrod {

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

/// The cores that this process may use, under its affinity mask and its cgroup's quota.
int usable_cores();

int64_t peak_resident_bytes();
int process_id();

/// Seconds on a clock that never goes back.
double now();

/// A shared library, which stays loaded until the process ends.
class SharedLibrary {
 public:
  /// The first of `names` that loads, preferring one that the process already holds.
  static std::optional<SharedLibrary> open(const std::vector<std::string>& names);

  /// Null if there is no such symbol.
  void* find(const char* symbol) const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* handle_;
};

}  // namespace conrod
