// What a Loop or a Scan stacks, where only a run can tell its rank or its sizes.
#pragma once

#include "lower/expr.h"
#include "onnx/model.h"

namespace conrod::lower {

/// What no trips stack, going by the type that the body declares for one. Free sizes are 0.
Tensor empty_stack(const onnx::Type& declared);

/// `stacked`, or `empty_stack(declared)` if it is of unknown type and no trip has shown that.
Expr typed_when_empty(Expr stacked, const onnx::Type& declared);

/// Moves the axis of the trips from the front to `axis`, which may count from the end.
Expr with_trips_along(Expr stacked, int64_t axis, bool backward);

}  // namespace conrod::lower
