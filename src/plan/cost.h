#pragma once

#include "plan/group.h"

namespace conrod::plan {

/// The work that a group's definition calls for, whichever tactic does it.
struct Cost {
  /// A multiply-add counts as two, and any other function of elements as one.
  double operations = 0;
  /// Each element that it must read or write, counted once.
  double bytes = 0;
};

Cost cost_of(const Group& group, const ir::Binding& binding);

}  // namespace conrod::plan
