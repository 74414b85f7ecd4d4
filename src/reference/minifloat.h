// Floats of 16 bits or fewer, described by their fields.
#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace conrod::reference {

double decode_minifloat(DType dtype, uint32_t bits);

/// Rounds to the nearest, ties to even. A value too large becomes an infinity, failing that a NaN,
/// and failing that the largest number.
uint32_t encode_minifloat(DType dtype, double value);

}  // namespace conrod::reference
