#pragma once

#include "engine/engine.h"

namespace conrod::tools {

/// What a device reaches at best, as measured with Conrod's own kernels.
struct Ceilings {
  /// In a large matrix product.
  double operations_per_second = 0;
  /// Read and written, in a pass over a tensor that is larger than a cache.
  double bytes_per_second = 0;
};

/// On the engine's device, with its threads and in its precision.
Ceilings measure_ceilings(const engine::Engine& engine);

}  // namespace conrod::tools
