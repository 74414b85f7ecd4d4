// Sharing one block of memory among buffers that are not alive at once.
#pragma once

#include <cstdint>
#include <vector>

namespace conrod::plan {

/// A buffer, and the steps that touch it, in order. Each step either writes it or reads it.
struct Tenant {
  /// 0 for a buffer that lives elsewhere and only orders its steps.
  int64_t bytes = 0;
  std::vector<int> writers;
  std::vector<int> readers;
};

inline bool takes_room(const Tenant& tenant) { return tenant.bytes > 0 && !tenant.writers.empty(); }

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  /// For each step, the earlier steps that it must wait for, without those that these imply.
  std::vector<std::vector<int>> after;
};

/// With `side_by_side`, steps that do not depend on each other get memory of their own, as far as
/// that costs a fifth more than is alive at once; otherwise steps run one after another and `after`
/// stays empty.
ArenaLayout lay_out_arena(const std::vector<Tenant>& tenants, int steps, bool side_by_side);

/// For each step, the bytes of the tenants that have been written and are still needed.
std::vector<int64_t> live_bytes(const std::vector<Tenant>& tenants, int steps);

}  // namespace conrod::plan
