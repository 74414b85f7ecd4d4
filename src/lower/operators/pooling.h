#pragma once

#include "lower/call.h"

namespace conrod::lower {

/// AveragePool's work on `x`.
Expr pool_means(const Call& call, Expr x);

}  // namespace conrod::lower
