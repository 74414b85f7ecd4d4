// Questions that rules ask about values.
#pragma once

#include <optional>

#include "passes/rewriter.h"

namespace conrod::passes {

/// An input of the node that gives `value`.
inline Value input_of(Value value, int index = 0) { return value.node->inputs[index]; }

bool is_map(Value value, Fn fn);
bool is_reduce(Value value, op::Reduce::Kind kind);
bool is_all(const Dims& dims, const Dim& wanted);

/// The scalar that fills `value`, if it is a constant of equal numbers or a view of one.
std::optional<Tensor> uniform_element(Value value);
/// The same as a number. Integers too large for a double to tell apart give nothing.
std::optional<double> uniform(Value value);

/// A Map of a value and a number, which does not broadcast the value.
struct WithNumber {
  Value value;
  double number;
};
/// For `fn(x, number)`. Rules move the constant of a commutative function to that side.
std::optional<WithNumber> with_number(Value value, Fn fn);
/// For `x * number` and `x / divisor`.
std::optional<WithNumber> scaled(Value value);

/// `x` under axes of size 1, up to `rank`.
Value with_rank(Rewriter& b, Value x, int rank);

}  // namespace conrod::passes
