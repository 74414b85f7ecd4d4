// The uses of an operator that a release of TensorRT refuses, though it has the operator.
#pragma once

#include "tools/check/finding.h"
#include "tools/check/survey.h"
#include "tools/check/target.h"

namespace conrod::tools {

void find_restricted_uses(const Site& site, const Target& target, Findings& findings);

/// Offers the first release that lifts a limit, if there is one, after `remedy`.
std::string or_move_on(std::string remedy, std::optional<Target> lifted);

}  // namespace conrod::tools
