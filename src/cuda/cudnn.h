#pragma once

#include "cuda/tactics.h"

namespace conrod::cuda {

/// 0 if cuDNN 9 is not installed.
int64_t cudnn_version();

/// For a Conv: the `count` plans that cuDNN likes best, with as much of the formula as it can take,
/// and then with none of it.
Tactics cudnn_tactics(const Request& request, int count);

}  // namespace conrod::cuda
