#pragma once

#include "engine/engine.h"

namespace conrod::tools {

/// `seeded_inputs`, whose integers are all 1, with those varied as far as the model allows: indices
/// over the whole table that they look up, and masks with some zeros. A few integers that index
/// nothing stay 1, since they are mostly sizes.
Data with_varied_integers(const engine::Engine& engine, const Data& seeded);

}  // namespace conrod::tools
