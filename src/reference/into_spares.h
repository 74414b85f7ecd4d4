#pragma once

#include "ir/op.h"
#include "reference/spares.h"

namespace conrod::reference {

/// As `evaluate`, but into a spare, so that a repeat allocates nothing. It serves `NonZero`, and
/// the arithmetic and movement of a few numbers on the host. For all else it gives false.
/// `shape` is only room to work in.
bool evaluate_into_spare(const ir::Op& op, const Data& inputs, const ir::Binding& binding,
                         Spares& spares, Shape& shape, Tensor& result);

}  // namespace conrod::reference
