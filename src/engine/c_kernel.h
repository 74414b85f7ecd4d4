// Custom operators whose kernels are written against conrod/plugin.h.
#pragma once

#include "base/tensor.h"
#include "conrod/plugin.h"

namespace conrod::engine {

/// It points into `tensor`.
conrod_tensor c_view(const Tensor& tensor);

void define_c_operator(const char* name, const char* signature, conrod_kernel cpu,
                       conrod_kernel cuda);

}  // namespace conrod::engine
