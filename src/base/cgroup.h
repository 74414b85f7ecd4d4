// The limits that a container or a service manager sets for this process.
#pragma once

#include <cstdint>
#include <optional>

namespace conrod {

/// The cores that the tightest quota pays for.
std::optional<int64_t> cgroup_cores();

struct MemoryRoom {
  int64_t total = 0;
  /// What is unused, or holds only pages of files.
  int64_t free = 0;
};
/// Under the tightest limit.
std::optional<MemoryRoom> cgroup_memory();

}  // namespace conrod
