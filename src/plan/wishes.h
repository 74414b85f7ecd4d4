// How the users of each value would like it to be stored.
#pragma once

#include <optional>

#include "ir/flat_map.h"
#include "plan/fuse.h"
#include "plan/pins.h"

namespace conrod::plan {

struct Wish {
  std::optional<ir::Axes> order;
  /// A kernel demands the order; otherwise it would only save a copy or be faster.
  bool firm = false;
  /// A kernel demands it in the storage type, at a fixed address.
  bool internal = false;
  /// It becomes a result, an index or a size with no contraction on the way, so it stays wide.
  bool exact = false;
  /// A pinned node reads or gives it, so it stays wide.
  bool pinned = false;
};

using Wishes = ir::ValueMap<Wish>;

/// Carries the backend's demands backwards, through views and elementwise work.
Wishes gather_wishes(const Part& part, const std::vector<Cluster>& clusters, const Backend& backend,
                     const Pins& pins, const ir::Binding& typical);

/// Whether it is a constant, or a view of one, that 16-bit floats can barely hold or not at all.
bool is_huge(const ir::Value& value);

/// Whether the Maps of `cluster` may give values that 16-bit floats cannot hold, from ones they
/// can.
bool may_leave_half_range(const Cluster& cluster);

}  // namespace conrod::plan
