#pragma once

#include "engine/engine.h"

namespace conrod::tools {

/// What a device reaches at best, as measured with Conrod's own kernels.
struct Ceilings {
  /// In a large matrix product.
  double operations_per_second = 0;
  /// The same for a product of bytes, if the profile has one.
  std::optional<double> int8_operations_per_second;
  /// Read and written, in a pass over a tensor that is larger than a cache.
  double bytes_per_second = 0;
};

/// On the engine's device, with its threads and in its precision.
Ceilings measure_ceilings(const engine::Engine& engine,
                          const std::vector<plan::StepReport>& profile);

}  // namespace conrod::tools
