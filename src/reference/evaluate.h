#pragma once

#include "ir/op.h"

namespace conrod::reference {

/// Runs one operation on host data, in its plainest form. If, Loop, Deferred and the operations
/// that bind symbols without an output belong to the `Interpreter`.
Data evaluate(const ir::Op& op, const Data& inputs, const ir::Binding& binding = {});

/// A host tensor in another element type, as `Fn::Cast` converts.
Tensor convert(const Tensor& tensor, DType to);

/// Copies `shape` elements of `dtype` between two layouts, whose strides count elements.
void copy_strided(DType dtype, const Shape& shape, const void* from, const Shape& from_strides,
                  void* to, const Shape& to_strides);

}  // namespace conrod::reference
