// Products of UInt8 by Int8, and of BFloat16. Four bytes that are neighbours along the sum make a
// word, which takes the place of a float in the jobs for convolutions and products.
#pragma once

#include "cpu/recipe.h"

namespace conrod::cpu {

bool multiplies_bytes(const plan::Group& group);
/// Whether a Conv or MatMul of bytes is faster than one of floats would be.
bool gains_by_bytes(const Machine& machine, const ir::Node& contraction);
/// For each of the group's inputs and then its output, whether a product on tile registers could
/// find it stored as BFloat16. Empty if no such product serves the group.
std::vector<bool> operands_fit_for_halves(const Machine& machine, const plan::Group& group);
/// Whether some of its operands are so stored, and all of those are fit for it.
bool takes_halves(const Machine& machine, const plan::Group& group);
/// Those for floats or those for words, as the problem needs.
const simd::ProductKernels& product_kernels(const Problem& problem);

}  // namespace conrod::cpu
