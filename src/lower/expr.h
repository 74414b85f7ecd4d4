// Values that know their builder, so that a lowering reads like its formula.
#pragma once

#include <vector>

#include "ir/builder.h"

namespace conrod::lower {

using ir::Axes;
using ir::Dim;
using ir::Dims;
using ir::Fn;
namespace op = ir::op;
using Reduction = op::Reduce::Kind;
using Relation = op::Require::Relation;

/// A null one stands for an input or output that was left out.
struct Expr : ir::Value {
  ir::Builder* builder = nullptr;

  Expr() = default;
  Expr(ir::Builder& owner, ir::Value value) : ir::Value(value), builder(&owner) {}

  /// `op` with this as its first input.
  Expr apply(const ir::Op& op, const std::vector<Expr>& others = {}) const;
  /// A scalar of the same type.
  Expr like(double number) const;
  Expr like(const Dim& size) const;
  Expr like(int number) const { return like(static_cast<double>(number)); }
  /// Fails if there is no such axis. A negative one counts from the end.
  const Dim& dim(int axis) const;  // NOLINT(bugprone-derived-method-shadowing-base-method)
  Dim count() const { return product(shape()); }
};
using Exprs = std::vector<Expr>;

/// The second operand of a formula: a value, or a number that takes the first one's type.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Expr value) : value_(value) {}
  Operand(double number) : number_(number) {}
  // NOLINTEND(google-explicit-constructor)
  Expr beside(Expr other) const { return value_ ? value_ : other.like(number_); }

 private:
  Expr value_;
  double number_ = 0;
};

ir::Values values_of(const Exprs& exprs);
/// Adds an operation. `defines` are the bare symbols that it binds.
Exprs add(ir::Builder& builder, const ir::Op& op, const Exprs& inputs, const Dims& defines = {});

// Sources.

Expr constant(ir::Builder& builder, Tensor value);
Expr scalar(ir::Builder& builder, double number, DType dtype);
/// An Int64 scalar.
Expr size(ir::Builder& builder, const Dim& value);
/// An Int64 vector.
Expr sizes(ir::Builder& builder, const Dims& values);
/// The Int64 numbers 0 to `length - 1`, followed by `trailing` axes of size 1.
Expr iota(ir::Builder& builder, const Dim& length, int trailing = 0);
/// The position of each element of `x` along `axis`, in a shape that broadcasts against `x`.
Expr positions(Expr x, int axis);

// Arithmetic, with numpy's broadcasting.

Expr map(Fn fn, Expr x);
Expr map(Fn fn, Expr a, Operand b);
Expr operator+(Expr a, Operand b);
Expr operator-(Expr a, Operand b);
Expr operator*(Expr a, Operand b);
Expr operator/(Expr a, Operand b);
Expr operator%(Expr a, Operand b);
Expr operator&(Expr a, Operand b);
Expr operator|(Expr a, Operand b);
Expr operator-(Expr x);
Expr operator~(Expr x);
Expr less(Expr a, Operand b);
Expr at_most(Expr a, Operand b);
Expr greater(Expr a, Operand b);
Expr at_least(Expr a, Operand b);
Expr equal(Expr a, Operand b);
Expr minimum(Expr a, Operand b);
Expr maximum(Expr a, Operand b);
Expr clamp(Expr x, Operand low, Operand high);
Expr where(Expr condition, Expr then, Operand otherwise);
Expr cast(Expr x, DType to);
/// Float32 in place of any other type but Float64, for formulas of many steps.
Expr widen(Expr x);
/// `x * factor + term`. Either may be null, and a factor of 1 costs nothing.
Expr scale_and_shift(Expr x, Expr factor, Expr term);
Expr scaled(Expr x, double factor);

// Views and movement. Axes are not negative.

Expr reshape(Expr x, Dims shape);
Expr flatten(Expr x);
/// Puts `sizes` in place of the axes from `begin` up to `end`.
Expr replace_axes(Expr x, int begin, int end, const Dims& sizes);
Expr merge_axes(Expr x, int begin, int end);
Expr unsqueeze(Expr x, int axis);
Expr squeeze(Expr x, int axis);
/// A vector, shaped to broadcast along `axis` of a tensor of `rank`. Null stays null.
Expr along(Expr vector, int axis, int rank);
Expr transpose(Expr x, Axes order);
Expr transpose_matrix(Expr x);
Expr move_axis(Expr x, int from, int to);
Expr broadcast_to(Expr x, Dims shape);
Expr slice(Expr x, int axis, const Dim& start, const Dim& size, int64_t step = 1);
/// One position along `axis`, which is dropped.
Expr pick(Expr x, int axis, const Dim& position);
/// Consecutive parts that fill `axis`.
Exprs split_along(Expr x, int axis, const Dims& lengths);
/// Repeats each element in place, so many times along each axis.
Expr repeat_elements(Expr x, const Dims& repeats);
/// Repeats the whole of `x`, so many times along each axis.
Expr tile(Expr x, const Dims& repeats);
Expr reverse(Expr x, int axis);
Expr concat(const Exprs& parts, int axis);
Expr stack(const Exprs& parts, int axis);
Expr pad(Expr x, int axis, const Dim& before, const Dim& after, double fill = 0);
Expr gather(Expr x, int axis, Expr indices);
Expr gather_elements(Expr x, int axis, Expr indices);

// Reductions.

/// The reduced axes stay, with size 1.
Expr reduce(Reduction kind, Expr x, Axes axes);
/// Removes axes of size 1.
Expr drop_axes(Expr x, const Axes& axes);
Expr matmul(Expr a, Expr b);
/// The coordinates [rank, count] of the elements that are not zero.
Expr non_zero(Expr x);

// Lists of axes and sizes.

/// The axes from `begin` up to `end`.
Axes axis_range(int begin, int end);
Dims dims_of(Expr x, int begin, int end);
Dims joined(Dims first, const Dims& second);
void expect_rank(Expr x, int rank, const char* what);

}  // namespace conrod::lower
