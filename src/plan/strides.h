// Arithmetic on layouts.
#pragma once

#include <optional>

#include "plan/backend.h"

namespace conrod::plan {

/// The strides of a tensor without gaps, whose axes lie in `order` from outermost to innermost.
ir::Dims strides_in_order(const ir::Dims& shape, const ir::Axes& order);

/// The order in which the axes lie, for sizes near `typical`.
ir::Axes order_of(const ir::Dims& shape, const ir::Dims& strides, const ir::Binding& typical);

/// Strides under which the same elements have the shape `to`, if there are any.
std::optional<ir::Dims> reshaped_strides(const ir::Dims& from, const ir::Dims& strides,
                                         const ir::Dims& to);

/// The strides of a tensor broadcast to `to`.
ir::Dims broadcast_strides(const ir::Dims& from, const ir::Dims& strides, const ir::Dims& to);

bool meets(const Operand& operand, Demand::Layout layout);
/// An order that meets `layout`.
ir::Axes order_for(Demand::Layout layout, int rank);

}  // namespace conrod::plan
