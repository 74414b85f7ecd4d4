#include "cuda/chain.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/report.h"
#include "cuda/formula.h"
#include "cuda/tactics.h"
#include "plan/strides.h"
#include "reference/evaluate.h"

namespace conrod::cuda {
namespace {

using From = Wire::From;
using Step = plan::Formula::Step;
using Kernels = std::vector<std::unique_ptr<plan::Kernel>>;

constexpr int64_t kScratchAlignment = 256;

plan::Operand dense(DType dtype, const ir::Dims& shape, const ir::Axes& order) {
  return {dtype, shape, plan::strides_in_order(shape, order), kAlignment};
}

class Alternatives final : public plan::Kernel {
 public:
  explicit Alternatives(Kernels kernels) : kernels_(std::move(kernels)) {}

  bool holds(int input) const override {
    return std::ranges::all_of(kernels_, [&](const auto& kernel) { return kernel->holds(input); });
  }

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding,
                                     plan::Queue& queue) const override {
    for (size_t i = 0; i + 1 < kernels_.size(); ++i) {
      try {
        return kernels_[i]->bind(binding, queue);
      } catch (const Error& error) {
        trace(error.what());
      }
    }
    return kernels_.back()->bind(binding, queue);
  }

  void keep() const override {
    for (const auto& kernel : kernels_) kernel->keep();
  }

 private:
  Kernels kernels_;
};

}  // namespace

class Chain::Bound final : public plan::Launch {
 public:
  Bound(const Chain& chain, const ir::Binding& binding, plan::Queue& queue) : chain_(chain) {
    for (const ir::Dim& formula : chain.scratch_bytes_) {
      const int64_t bytes = formula.evaluate(binding);
      offsets_.push_back(offsets_.back() + round_up(bytes, kScratchAlignment));
      if (queue.wants_exact_memory()) exact_.push_back(queue.allocate(DType::UInt8, {bytes}));
    }
    for (const Stage& stage : chain.stages_) {
      launches_.push_back(stage.kernel->bind(binding, queue));
      inner_bytes_ = std::max(inner_bytes_, launches_.back()->workspace_bytes());
    }
  }

  int64_t workspace_bytes() const override { return offsets_.back() + inner_bytes_; }

  void run(const plan::Arguments& arguments, plan::Queue& queue) const override {
    char* const workspace = static_cast<char*>(arguments.workspace);
    const auto address = [&](const Place& place) -> void* {
      switch (place.first) {
        case From::Input: return arguments.inputs[place.second];
        case From::Output: return arguments.outputs[place.second];
        case From::Scratch:
          return exact_.empty() ? workspace + offsets_[place.second] : exact_[place.second].data();
        case From::Held: return chain_.held_[place.second].data();
        default: return nullptr;
      }
    };
    for (size_t i = 0; i < launches_.size(); ++i) {
      // The stages take turns, and the last goes the way that the next kernel expects.
      plan::Arguments inner{.workspace = workspace + offsets_.back(),
                            .backwards = arguments.backwards != ((launches_.size() - i) % 2 == 0)};
      std::ranges::transform(chain_.stages_[i].reads, std::back_inserter(inner.inputs), address);
      std::ranges::transform(chain_.stages_[i].writes, std::back_inserter(inner.outputs), address);
      launches_[i]->run(inner, queue);
    }
  }

 private:
  const Chain& chain_;
  std::vector<std::unique_ptr<plan::Launch>> launches_;
  std::vector<int64_t> offsets_ = {0};
  int64_t inner_bytes_ = 0;
  /// In the workspace's place, if the queue wants exact memory: one for each scratch tensor.
  std::vector<Tensor> exact_;
};

Chain::Chain(Toolbox& toolbox, const plan::Group& group)
    : output{group.output(), From::Output}, toolbox_(toolbox) {
  for (int i = 0; i < std::ssize(group.inputs); ++i)
    inputs.push_back({group.inputs[i], From::Input, i});
}

Wire Chain::scratch(DType dtype, const ir::Dims& shape, const ir::Axes& order) {
  scratch_bytes_.push_back(ir::product(shape) * size_of(dtype));
  return {dense(dtype, shape, order), From::Scratch, static_cast<int>(scratch_bytes_.size()) - 1};
}

Wire Chain::hold(const Tensor& tensor) {
  held_.push_back(tensor);
  return {dense(tensor.dtype(), ir::to_dims(tensor.shape()), plan::row_major(tensor.rank())),
          From::Held, static_cast<int>(held_.size()) - 1};
}

Wire Chain::hold_vector(const Tensor& values, DType dtype) {
  return hold(toolbox_.weights.get(values, to_string(dtype), [&] {
    return toolbox_.memory->upload(reference::convert(values, dtype));
  }));
}

Wire Chain::copy(const Wire& wire, DType dtype, const ir::Axes& order) {
  const plan::Operand& from = wire.operand;
  if (!from.constant || !ir::is_static(from.shape)) {
    Wire to = scratch(dtype, from.shape, order);
    const plan::Group group{
        .inputs = {from}, .formula = {{{Step::Kind::Load, from.dtype}}}, .outputs = {to.operand}};
    add(make_map(toolbox_, group), {wire}, {to});
    return to;
  }
  const plan::Operand to = dense(dtype, from.shape, order);
  const std::string layout =
      fmt::format("{}{} as {}{}", from.shape, from.strides, dtype, to.strides);
  Wire held = hold(toolbox_.weights.get(*from.constant, layout, [&] {
    const Tensor moved(from.dtype, ir::evaluate(from.shape));
    reference::copy_strided(from.dtype, moved.shape(), from.constant->data(),
                            ir::evaluate(from.strides), moved.data(), ir::evaluate(to.strides));
    return toolbox_.memory->upload(reference::convert(moved, dtype));
  }));
  held.operand = to;
  return held;
}

plan::Group Chain::rewired(plan::Group group) const {
  for (size_t i = 0; i < inputs.size(); ++i) group.inputs[i] = inputs[i].operand;
  return group;
}

Wires Chain::read_by(const plan::Group& group) const {
  Wires wires(inputs.size());
  if (group.anchor) std::copy_n(inputs.begin(), group.anchor_inputs, wires.begin());
  for (const int number : live_steps(group.formula)) {
    const Step& step = group.formula.steps[number];
    if (step.kind == Step::Kind::Load && step.input < std::ssize(inputs))
      wires[step.input] = inputs[step.input];
  }
  return wires;
}

void Chain::add(std::unique_ptr<plan::Kernel> kernel, const Wires& reads, const Wires& writes) {
  Stage& stage = stages_.emplace_back(Stage{std::move(kernel)});
  for (const Wire& wire : reads) stage.reads.emplace_back(wire.from, wire.index);
  for (const Wire& wire : writes) stage.writes.emplace_back(wire.from, wire.index);
}

void Chain::add_epilogue(const plan::Group& group, const Wire& result) {
  const plan::Group rest = without_anchor(group, result.operand);
  Wires reads = read_by(rest);
  reads.push_back(result);
  add(make_map(toolbox_, rest), reads, {output});
}

std::unique_ptr<plan::Kernel> Chain::seal() && {
  inputs.clear();
  return std::make_unique<Chain>(std::move(*this));
}

bool Chain::holds(int input) const {
  return std::ranges::none_of(stages_, [&](const Stage& stage) {
    return std::ranges::count(stage.reads, Place(From::Input, input)) > 0;
  });
}

std::unique_ptr<plan::Launch> Chain::bind(const ir::Binding& binding, plan::Queue& queue) const {
  return std::make_unique<Bound>(*this, binding, queue);
}

void Chain::keep() const {
  for (const Stage& stage : stages_) stage.kernel->keep();
}

plan::Tactic first_that_binds(std::vector<plan::Tactic> tactics) {
  const auto make = [tactics] {
    Kernels kernels;
    for (const plan::Tactic& tactic : tactics) {
      try {
        kernels.push_back(tactic.make());
      } catch (const Error& error) {
        if (&tactic == &tactics.back()) throw;
        trace(fmt::format("{} does not apply: {}", tactic.name, error.what()));
      }
    }
    return std::make_unique<Alternatives>(std::move(kernels));
  };
  return {join(tactics, ", else ", std::mem_fn(&plan::Tactic::name)), make};
}

}  // namespace conrod::cuda
