// Two steps in a row that run as one launch, which never stores the value between them.
#pragma once

#include <vector>

#include "plan/schedule.h"

namespace conrod::plan {

/// For each step, whether its result is the next one's first input, and serves nothing else.
std::vector<bool> find_handovers(const Schedule& schedule);

/// A step, still without a kernel, that stands for both.
Step joint_of(const Step& first, const Step& second);

/// What a joint's tactics are timed against: the two steps' own kernels, once they have them.
Tactic apart(const Step& first, const Step& second);
constexpr std::string_view kApart = "apart";

}  // namespace conrod::plan
