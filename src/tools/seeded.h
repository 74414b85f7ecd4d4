#pragma once

#include "engine/signature.h"

namespace conrod::tools {

/// The same made-up inputs every time: floats in [0, 1), bytes of any value, and ones of every
/// other type, since those are mostly indices and masks. Axes that `shapes` leaves open get common
/// sizes.
Data seeded_inputs(const engine::Signature& signature, const engine::Shapes& shapes);

}  // namespace conrod::tools
