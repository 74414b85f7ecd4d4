#pragma once

#include "base/function_ref.h"
#include "plan/executable.h"

namespace conrod::plan {

/// Calls `work`, and makes it fail at its next `check_interrupt` once the options' time has run out
/// or they are cancelled.
void within_limits(const RunOptions& options, FunctionRef<void()> work);

}  // namespace conrod::plan
