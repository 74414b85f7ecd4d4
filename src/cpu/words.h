// Products of UInt8 by Int8, and of BFloat16. Four bytes that are neighbours along the sum make a
// word, which takes the place of a float in the jobs for convolutions and products.
#pragma once

#include "cpu/recipe.h"

namespace conrod::cpu {

bool multiplies_bytes(const plan::Group& group);
/// Whether a Conv or MatMul of bytes is faster than one of floats would be.
bool gains_by_bytes(const Machine& machine, const ir::Node& contraction);
/// Those for floats or those for words, as the problem needs.
const simd::ProductKernels& product_kernels(const Problem& problem);

}  // namespace conrod::cpu
