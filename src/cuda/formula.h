// Taking the first steps off a group's formula, for an anchor that can do them itself.
#pragma once

#include <optional>
#include <vector>

#include "plan/group.h"

namespace conrod::cuda {

/// The numbers of the steps that the result depends on, in order.
std::vector<int> live_steps(const plan::Formula& formula);

/// Whether the formula stores the anchor's result as it is.
bool is_bare(const plan::Formula& formula);

/// The float32 elements along `axes` of a constant that varies along no others.
std::optional<Tensor> values_along(const plan::Operand& operand, const ir::Axes& axes);

// Each of these looks at the one step that uses the anchor's result. If that is what it asks for,
// the step becomes the anchor.

/// The factor of a product with a scalar.
std::optional<float> take_scale(plan::Group& group);
/// A constant that is added, and varies only along `axes`: its float32 elements along them.
std::optional<Tensor> take_bias(plan::Group& group, const ir::Axes& axes);
/// The input that is added, if it lies just as the output does and its address never changes.
std::optional<int> take_residual(plan::Group& group);
bool take_relu(plan::Group& group);

/// A formula that ends as UInt8(round(x) + zero), where x is the float32 result of `step`.
struct Rounding {
  int step;
  int zero;
};
std::optional<Rounding> rounding_to_bytes(const plan::Formula& formula);
/// If that x is a quotient by a number, makes it a product, which may differ in its last bit.
void multiply_before_rounding(plan::Formula& formula);

/// The formula alone, reading the anchor's result from a last input, `result`.
plan::Group without_anchor(plan::Group group, const plan::Operand& result);

}  // namespace conrod::cuda
