// Choosing each step's tactic.
#pragma once

#include <vector>

#include "plan/schedule.h"

namespace conrod::plan {

/// Whether a group's constants stay on the host as well, so that `evaluate` can still run it.
enum class Constants : uint8_t { Released, Kept };

/// Gives every step its kernel, and puts on the device the constants that kernels do not hold.
///
/// A step whose sizes are fixed gets the fastest tactic that gives right results, as timed now or
/// found in the cache. Any other gets the first that the backend offers. Joints are chosen alike.
void compile(const std::vector<Schedule*>& schedules, Backend& backend, const Pins& pins,
             Constants constants);

}  // namespace conrod::plan
