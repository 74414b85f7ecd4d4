#pragma once

#include "cuda/tactics.h"

namespace conrod::cuda {

/// Tactics on our own tensor-core kernel for a Conv or a MatMul: none if it does not apply, and
/// just one, which serves any sizes, if they are not fixed.
Tactics hopper_tactics(const Request& request);

}  // namespace conrod::cuda
