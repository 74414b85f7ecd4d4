// Activations of several steps that one vector kernel computes.
#pragma once

#include <optional>
#include <vector>

#include "cpu/simd/kernels.h"
#include "plan/backend.h"

namespace conrod::cpu {

struct Compound {
  simd::Map map;
  /// The steps that it reads.
  std::vector<int> arguments;
};

/// The one that ends in step `number`, which is on Float32.
std::optional<Compound> find_compound(const std::vector<plan::Formula::Step>& steps, int number,
                                      const simd::MapKernels& kernels);

}  // namespace conrod::cpu
