#pragma once

#include <vector>

#include "plan/group.h"

namespace conrod::tools {

/// A fusion group over host memory, for the reference operations to run.
class PlainGroup {
 public:
  /// Each tensor starts at its operand's first element, and gives the type in which that is held.
  PlainGroup(plan::Group group, const ir::Binding& binding, std::vector<Tensor> inputs,
             std::vector<Tensor> outputs);

  /// Dense copies, in which a broadcast axis has size 1.
  Tensor input(int index) const { return gather(group_.inputs[index], inputs_[index]); }
  Tensor output(int index) const { return gather(group_.outputs[index], outputs_[index]); }

  /// Writes the outputs.
  void evaluate() const;
  void copy_outputs_of(const PlainGroup& other) const;

  /// How far the outputs are from what `evaluate` would write. Where the formula rounds, a few
  /// values may fall on the other side of a step, and those count by their share.
  double error_of_outputs() const;
  bool rounds() const;
  /// How far the outputs move if the anchor's Int32 sums are a few roundings off as floats. A zero
  /// point that is taken off after that may cancel most of their digits.
  double error_from_rounded_sums() const;
  /// The anchor's result, before the formula.
  Tensor anchor_result() const;
  /// The same group with the factors of its contraction rounded, as tensor cores take them.
  PlainGroup with_operands_in(DType narrow) const;

 private:
  Tensor gather(const plan::Operand& operand, const Tensor& memory) const;
  /// The same group, evaluated into dense outputs of its own.
  PlainGroup evaluated_aside() const;
  /// Points `operand` at a dense tensor that broadcasts to its shape.
  static void point(plan::Operand& operand, Tensor& memory, const Tensor& dense);

  plan::Group group_;
  const ir::Binding& binding_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace conrod::tools
