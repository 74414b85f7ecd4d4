#pragma once

#include <optional>

#include "plan/group.h"

namespace conrod::cuda {

/// sum * scale + shift, in float32, with a pair of numbers for each column.
struct Scaling {
  Tensor scales;
  Tensor shifts;
};

/// Merges the factors and offsets by which a formula takes a product of bytes to real values and on
/// to the next levels. The anchor then stands for the scaled sum. `axes` are those of the columns.
///
/// A value within a rounding error of the middle between two levels may so take the other one.
std::optional<Scaling> take_scaling(plan::Group& group, const ir::Axes& axes);

}  // namespace conrod::cuda
