// Kernels that are made of others.
#pragma once

#include <memory>
#include <vector>

#include "cuda/toolbox.h"

namespace conrod::cuda {

/// An operand, and where a stage of a chain finds it.
struct Wire {
  enum class From : uint8_t { Nowhere, Input, Output, Scratch, Held };
  plan::Operand operand;
  From from = From::Nowhere;
  int index = 0;
};
using Wires = std::vector<Wire>;

/// Runs a group in stages, which hand their results on through the workspace.
class Chain final : public plan::Kernel {
 public:
  Chain(Toolbox& toolbox, const plan::Group& group);

  /// The group's inputs, as they are now: a tactic may replace the anchor's by prepared ones.
  /// `seal` drops them, and with them the host's copy of the weights.
  Wires inputs;
  Wire output;

  /// Uninitialised and dense, with its axes in `order`.
  Wire scratch(DType dtype, const ir::Dims& shape, const ir::Axes& order);
  /// A tensor on the device, which the chain keeps.
  Wire hold(const Tensor& tensor);
  const Tensor& held(const Wire& wire) const { return held_[wire.index]; }
  /// A constant vector in `dtype`.
  Wire hold_vector(const Tensor& values, DType dtype);
  /// A dense copy in `dtype` and `order`: made now for a constant, and otherwise by a new stage.
  Wire copy(const Wire& wire, DType dtype, const ir::Axes& order);

  /// `group` with the operands of `inputs`.
  plan::Group rewired(plan::Group group) const;
  /// The wires of `inputs` that `group` still reads.
  Wires read_by(const plan::Group& group) const;

  void add(std::unique_ptr<plan::Kernel> kernel, const Wires& reads, const Wires& writes);
  /// Adds the stage that applies the formula of `group` to the anchor's `result`.
  void add_epilogue(const plan::Group& group, const Wire& result);
  std::unique_ptr<plan::Kernel> seal() &&;

  bool holds(int input) const override;
  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding, plan::Queue& queue) const override;
  void keep() const override;

 private:
  class Bound;
  using Place = std::pair<Wire::From, int>;
  struct Stage {
    std::unique_ptr<plan::Kernel> kernel;
    std::vector<Place> reads;
    std::vector<Place> writes;
  };

  Toolbox& toolbox_;
  std::vector<Stage> stages_;
  ir::Dims scratch_bytes_;
  std::vector<Tensor> held_;
};

/// For sizes that vary: runs the first of `tactics` that can be made and that takes the sizes.
plan::Tactic first_that_binds(std::vector<plan::Tactic> tactics);

}  // namespace conrod::cuda
