#pragma once

#include "lower/scope.h"

namespace conrod::lower {

/// Adds one op::Deferred that stands for `remainder`, and binds those of `results` that it gives.
void defer(Scope& scope, const Remainder& remainder, const std::vector<std::string>& results);

}  // namespace conrod::lower
