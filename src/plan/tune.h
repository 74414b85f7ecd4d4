// Choosing each step's tactic.
#pragma once

#include <vector>

#include "plan/schedule.h"

namespace conrod::plan {

/// Gives every step its kernel, and puts on the device the constants that kernels do not hold.
///
/// A step whose sizes are fixed gets the fastest tactic that gives right results, as timed now or
/// found in the cache. Any other gets the first that the backend offers.
void compile(const std::vector<Schedule*>& schedules, Backend& backend);

}  // namespace conrod::plan
