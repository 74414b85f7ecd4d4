#include "cpu/tactics.h"

#include <algorithm>

#include "base/memory.h"
#include "base/text.h"
#include "cpu/program.h"
#include "cpu/recipe.h"
#include "cpu/words.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;
using Step = plan::Formula::Step;

View view_of(const plan::Operand& operand, const ir::Binding& binding) {
  return {operand.dtype, ir::evaluate(operand.shape, binding),
          ir::evaluate(operand.strides, binding)};
}

class ReferenceLaunch : public Job {
 public:
  explicit ReferenceLaunch(const Problem& problem)
      : Job(problem), group_(problem.group), binding_(problem.binding) {}

 private:
  void compute(const plan::Arguments& arguments) const override {
    plan::evaluate(group_, binding_, arguments.inputs, arguments.outputs);
  }

  const plan::Group& group_;
  ir::Binding binding_;
};

Recipe reference_recipe() { return {"reference", launch<ReferenceLaunch>}; }

/// The stretch of memory that holds a constant's elements.
Tensor memory_of(const Tensor& first, const View& view) {
  int64_t low = 0;
  int64_t high = 0;
  for (int axis = 0; axis < view.rank(); ++axis) {
    (view.strides[axis] < 0 ? low : high) += (view.shape[axis] - 1) * view.strides[axis];
  }
  return {
      view.dtype, {high - low + 1}, first.data<char>() + low * size_of(view.dtype), first.owner()};
}

class RecipeKernel : public plan::Kernel {
 public:
  RecipeKernel(std::shared_ptr<Machine> machine, plan::WeightStore& weights, plan::Group group,
               Recipe recipe)
      : machine_(std::move(machine)), group_(std::move(group)), recipe_(std::move(recipe)) {
    if (recipe_.pack) {
      const Tensor& source = group_.inputs[1].constant.value();
      const View view = view_of(group_.inputs[1], {});
      const std::string layout = fmt::format("{} {} [{}] [{}]", recipe_.name, recipe_.layout,
                                             join(view.shape, ","), join(view.strides, ","));
      packed_ = weights.get(memory_of(source, view), layout,
                            [&] { return recipe_.pack(source.data<float>()); });
    }
    for (plan::Operand& input : group_.inputs) input.constant.reset();
  }

  bool holds(int input) const override { return input == 1 && packed_; }

  LaunchPtr bind(const ir::Binding& binding, plan::Queue& /*queue*/) const override {
    const Problem problem = problem_for(binding);
    // A task may read all of an anchor's input. A broadcast costs no memory, so nothing else would
    // keep that within what a time limit can wait for.
    for (const View& input : std::span(problem.inputs).first(group_.anchor_inputs)) {
      constexpr int64_t kLarge = 1 << 22;
      const int64_t count = element_count(input.shape);
      if (count > kLarge && std::ranges::count(input.strides, 0) > 0) {
        check_memory(count, size_of(input.dtype));
      }
    }
    const bool empty =
        std::any_of(problem.inputs.begin(), problem.inputs.begin() + group_.anchor_inputs,
                    [](const View& input) { return element_count(input.shape) == 0; });
    LaunchPtr made = empty && !packed_ && !recipe_.takes_empty ? nullptr : recipe_.bind(problem);
    return made != nullptr ? std::move(made) : launch<ReferenceLaunch>(problem);
  }

  LaunchPtr bind_with(const plan::Kernel& next, const ir::Binding& binding) const override {
    const auto* second = dynamic_cast<const RecipeKernel*>(&next);
    if (!recipe_.bind_with_depthwise || !packed_ || second == nullptr || !second->packed_ ||
        second->recipe_.name != "depthwise") {
      return nullptr;
    }
    return recipe_.bind_with_depthwise(problem_for(binding), second->problem_for(binding));
  }

 private:
  Problem problem_for(const ir::Binding& binding) const {
    Problem problem(*machine_, group_, binding);
    if (packed_) problem.packed = packed_->data<float>();
    return problem;
  }

  std::shared_ptr<Machine> machine_;
  plan::Group group_;
  Recipe recipe_;
  std::optional<Tensor> packed_;
};

/// A group as two: its anchor, and its formula, whose first input is the anchor's result.
struct Halves {
  plan::Group anchor;
  plan::Group formula;
  /// Whether the anchor's result lies in the output, and not in the workspace.
  bool in_place;
};

Halves split(const plan::Group& group, const Machine& machine) {
  Halves halves = {group, group};
  plan::Operand between = group.output();
  for (Step& step : halves.formula.formula.steps) {
    if (step.kind == Step::Kind::Load) step.input += 1 - group.anchor_inputs;
    if (step.kind != Step::Kind::Anchor) continue;
    halves.anchor.formula.steps = {step};
    between.dtype = step.dtype;
    step.kind = Step::Kind::Load;
    step.input = 0;
  }
  halves.in_place = between.dtype == group.output().dtype && Program::accepts(group, machine);
  if (!halves.in_place) {
    const ir::Axes order = works_on_pixels(*group.anchor) ? plan::channels_last(between.rank())
                                                          : plan::row_major(between.rank());
    ir::Dim stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      between.strides[*axis] = std::exchange(stride, stride * between.shape[*axis]);
    }
  }
  halves.anchor.inputs.resize(group.anchor_inputs);
  halves.anchor.outputs = {between};
  halves.formula.anchor.reset();
  halves.formula.anchor_inputs = 0;
  halves.formula.inputs.assign(group.inputs.begin() + group.anchor_inputs - 1, group.inputs.end());
  halves.formula.inputs[0] = between;
  return halves;
}

class SplitLaunch : public plan::Launch {
 public:
  SplitLaunch(LaunchPtr anchor, LaunchPtr formula, int64_t between_bytes, size_t loads)
      : anchor_(std::move(anchor)),
        formula_(std::move(formula)),
        between_bytes_(round_up(between_bytes, 64)),
        second_{std::vector<void*>(loads + 1)} {}

  int64_t workspace_bytes() const override {
    return between_bytes_ + std::max(anchor_->workspace_bytes(), formula_->workspace_bytes());
  }

  void run(const plan::Arguments& arguments, plan::Queue& queue) const override {
    void* between = between_bytes_ > 0 ? arguments.workspace : arguments.outputs[0];
    first_.inputs = arguments.inputs;
    first_.outputs.assign(1, between);
    first_.workspace = static_cast<char*>(arguments.workspace) + between_bytes_;
    anchor_->run(first_, queue);

    second_.inputs[0] = between;
    std::copy_n(arguments.inputs.rbegin(), second_.inputs.size() - 1, second_.inputs.rbegin());
    second_.outputs = arguments.outputs;
    second_.workspace = first_.workspace;
    formula_->run(second_, queue);
  }

 private:
  LaunchPtr anchor_;
  LaunchPtr formula_;
  int64_t between_bytes_;
  /// Kept from run to run, so that only the first allocates.
  mutable plan::Arguments first_;
  mutable plan::Arguments second_;
};

Recipes recipes_for(const Problem& typical);

class SplitKernel : public plan::Kernel {
 public:
  SplitKernel(const std::shared_ptr<Machine>& machine, plan::WeightStore& weights,
              const Halves& halves, const Recipe& recipe, const ir::Binding& typical)
      : anchor_(machine, weights, halves.anchor, recipe),
        formula_(machine, weights, halves.formula,
                 recipes_for({*machine, halves.formula, typical}).front()),
        loads_(halves.formula.inputs.size() - 1) {
    const plan::Operand& between = halves.anchor.output();
    if (!halves.in_place) between_bytes_ = ir::product(between.shape) * size_of(between.dtype);
  }

  bool holds(int input) const override { return anchor_.holds(input); }

  LaunchPtr bind(const ir::Binding& binding, plan::Queue& queue) const override {
    return std::make_unique<SplitLaunch>(anchor_.bind(binding, queue),
                                         formula_.bind(binding, queue),
                                         between_bytes_.evaluate(binding), loads_);
  }

 private:
  RecipeKernel anchor_;
  RecipeKernel formula_;
  size_t loads_;
  ir::Dim between_bytes_;
};

using Source = Recipes (*)(const Problem&);

std::vector<Source> sources_for(const plan::Group& group, const Machine& machine) {
  if (!group.anchor) return {copy_recipes, elementwise_recipes, mixed_recipes};
  const ir::Op& anchor = *group.anchor;
  if (anchor.is<op::Gather, op::GatherElements, op::GatherNd>()) return {gather_recipes};
  if (anchor.is<op::ScatterElements, op::ScatterNd>()) return {scatter_recipes};
  if (anchor.is<op::Accumulate>()) return {accumulate_recipes};
  if (anchor.is<op::RoiAlign>()) return {roi_align_recipes};
  if (anchor.is<op::Blend>()) return {blend_recipes};
  if (anchor.is<op::Pad>()) return {pad_recipes};
  if (anchor.is<op::Sizes, op::Iota>()) return {mixed_recipes};
  if (anchor.is<op::TopK>()) return {top_k_recipes};
  if (anchor.is<op::Reduce>() && !is_float(group.inputs[0].dtype)) return {integer_reduce_recipes};
  if (anchor.is<op::CodedMatMul>()) return {coded_recipes};
  if (multiplies_bytes(group)) return {byte_recipes};
  if (takes_halves(machine, group)) return {half_recipes};
  for (int i = 0; i < group.anchor_inputs; ++i) {
    if (group.inputs[i].dtype != DType::Float32) return {};
  }
  switch (anchor.kind()) {
    case ir::OpKind::Conv:
      return {depthwise_recipes, conv_recipes, half_recipes, winograd_recipes,
              winograd_line_recipes};
    case ir::OpKind::ConvTranspose: return {conv_transpose_recipes};
    case ir::OpKind::MatMul: return {half_recipes, matmul_recipes};
    case ir::OpKind::Attention: return {attention_recipes};
    case ir::OpKind::Pool: return {pool_recipes};
    case ir::OpKind::Reduce: return {reduce_recipes};
    case ir::OpKind::ArgReduce: return {arg_recipes};
    case ir::OpKind::Suppress: return {suppress_recipes};
    case ir::OpKind::Softmax:
    case ir::OpKind::Norm: return {line_recipes};
    default: return {};
  }
}

Recipes recipes_for(const Problem& typical) {
  Recipes recipes;
  for (const Source source : sources_for(typical.group, typical.machine)) {
    for (Recipe& recipe : source(typical)) recipes.push_back(std::move(recipe));
  }
  std::ranges::stable_sort(recipes, {}, &Recipe::cycles);
  recipes.push_back(reference_recipe());
  return recipes;
}

bool runs_whole(const Recipe& recipe, const plan::Group& group, const Machine& machine) {
  if (group.anchor_inputs == 0 || recipe.name == reference_recipe().name) return true;
  if (takes_halves(machine, group)) return Program::accepts(group, machine);
  const std::vector<Step>& steps = group.formula.steps;
  if (steps.size() == 1) return steps[0].dtype == group.output().dtype;
  if (multiplies_bytes(group)) return recipe.fuses;
  return recipe.fuses && group.output().dtype == DType::Float32 &&
         std::ranges::count(group.inputs, DType::BFloat16, &plan::Operand::dtype) == 0 &&
         Program::accepts(group, machine);
}

}  // namespace

Shape View::broadcast_strides(int to_rank) const {
  Shape steps(to_rank - rank(), 0);
  for (int axis = 0; axis < rank(); ++axis) steps.push_back(shape[axis] == 1 ? 0 : strides[axis]);
  return steps;
}

Problem::Problem(Machine& on, const plan::Group& work, const ir::Binding& sizes)
    : machine(on), group(work), binding(sizes), output(view_of(work.output(), sizes)) {
  for (const plan::Operand& input : work.inputs) inputs.push_back(view_of(input, sizes));
}

std::vector<Shape> Problem::strides() const {
  std::vector<Shape> all;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    // The anchor's inputs have other shapes, and take no part in the formula's loops.
    all.push_back(i < group.anchor_inputs ? output.strides : inputs[i].strides);
  }
  all.push_back(output.strides);
  return all;
}

bool keeps_type(const plan::Group& group) {
  return std::ranges::all_of(group.formula.steps, [&](const Step& step) {
    return step.kind != Step::Kind::Anchor || step.dtype == group.inputs[0].dtype;
  });
}

std::vector<bool> narrowable_operands(Machine& machine, const plan::Group& group,
                                      const ir::Binding& typical) {
  std::vector<bool> fit = operands_fit_for_halves(machine, group);
  if (fit.empty()) return {};
  const Recipe best = recipes_for({machine, group, typical}).front();
  return best.name.ends_with(" bf16") && runs_whole(best, group, machine) ? fit
                                                                          : std::vector<bool>();
}

std::vector<plan::Tactic> ranked_tactics(const std::shared_ptr<Machine>& machine,
                                         plan::WeightStore& weights, const plan::Group& group,
                                         const ir::Binding& typical) {
  std::vector<plan::Tactic> tactics;
  for (const Recipe& recipe : recipes_for({*machine, group, typical})) {
    const auto make = [=, &weights, &group, &typical]() -> std::unique_ptr<plan::Kernel> {
      if (runs_whole(recipe, group, *machine)) {
        return std::make_unique<RecipeKernel>(machine, weights, group, recipe);
      }
      return std::make_unique<SplitKernel>(machine, weights, split(group, *machine), recipe,
                                           typical);
    };
    tactics.push_back({recipe.name, make});
  }
  return tactics;
}

}  // namespace conrod::cpu
