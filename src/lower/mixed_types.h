// TensorRT reads Float64 weights as Float32, and once read Int64 ones as Int32, so files that were
// edited for it mix those widths in one node.
#pragma once

#include <optional>

#include "lower/expr.h"

namespace conrod::lower {

/// The inputs of a node with their widths evened out, or nothing if they do not mix. A Float64
/// constant beside Float32 values narrows. So does an Int64 constant that fits the Int32 values
/// beside it; otherwise Int32 widens.
std::optional<Exprs> with_even_widths(const Exprs& inputs);

}  // namespace conrod::lower
