#pragma once

#include "cuda/tactics.h"

namespace conrod::cuda {

/// 0 if cuBLASLt is not installed.
int64_t cublas_version();

/// For a MatMul: the `count` algorithms that cuBLASLt likes best, with as much of the formula as it
/// can take.
Tactics cublas_tactics(const Request& request, int count);

}  // namespace conrod::cuda
