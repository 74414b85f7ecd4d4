// Errors in the small values of a tensor, which its large ones would hide.
#pragma once

#include "base/tensor.h"

namespace conrod::tools {

/// The largest error of any part that is far smaller than all the rest, as scores are beside boxes
/// in pixels, or logits beside a mask. It is relative to that part's own size, or to 1 if that is
/// more. 0 if the magnitudes leave no such gap.
///
/// Both tensors are float32 or both float64, with any NaNs and infinities in the same places.
double error_of_small_parts(const Tensor& actual, const Tensor& expected);

}  // namespace conrod::tools
