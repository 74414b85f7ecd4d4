#include "cuda/formula.h"

#include <algorithm>

#include "base/function_ref.h"
#include "reference/evaluate.h"

namespace conrod::cuda {
namespace {

using Step = plan::Formula::Step;

/// Gives the other operand of the step that it takes.
std::optional<Step> take(plan::Formula& formula, ir::Fn fn,
                         FunctionRef<bool(const Step&)> accepts) {
  Step* user = nullptr;
  size_t side = 0;
  for (const int number : live_steps(formula)) {
    Step& step = formula.steps[number];
    for (size_t i = 0; i < step.arguments.size(); ++i) {
      if (formula.steps[step.arguments[i]].kind != Step::Kind::Anchor) continue;
      if (user != nullptr) return std::nullopt;
      user = &step;
      side = i;
    }
  }
  if (user == nullptr || user->fn != fn) return std::nullopt;
  const Step& other = formula.steps[user->arguments[1 - side]];
  if (!accepts(other)) return std::nullopt;
  *user = {Step::Kind::Anchor, user->dtype};
  return other;
}

bool is_immediate(const Step& step) { return step.kind == Step::Kind::Immediate; }

float value_of(const Step& immediate) {
  return *reference::convert(immediate.value, DType::Float32).data<float>();
}

}  // namespace

std::vector<int> live_steps(const plan::Formula& formula) {
  std::vector<bool> live(formula.steps.size());
  std::vector<int> numbers;
  live.back() = true;
  for (int number = static_cast<int>(live.size()) - 1; number >= 0; --number) {
    if (!live[number]) continue;
    numbers.push_back(number);
    for (const int argument : formula.steps[number].arguments) live[argument] = true;
  }
  return {numbers.rbegin(), numbers.rend()};
}

bool is_bare(const plan::Formula& formula) {
  return formula.steps.back().kind == Step::Kind::Anchor;
}

std::optional<float> take_scale(plan::Group& group) {
  // A library does not even read its inputs for a factor of 0, and so would lose their NaNs.
  const auto scale = take(group.formula, ir::Fn::Mul, [](const Step& step) {
    return is_immediate(step) && value_of(step) != 0;
  });
  return scale ? std::optional(value_of(*scale)) : std::nullopt;
}

std::optional<Tensor> take_bias(plan::Group& group, const ir::Axes& axes) {
  const auto load = take(group.formula, ir::Fn::Add, [&](const Step& step) {
    if (step.kind != Step::Kind::Load || !group.inputs[step.input].constant) return false;
    const plan::Operand& operand = group.inputs[step.input];
    return std::ranges::all_of(plan::row_major(operand.rank()), [&](int axis) {
      return std::ranges::count(axes, axis) > 0 ? operand.shape[axis].is_constant()
                                                : operand.strides[axis] == 0;
    });
  });
  if (!load) return std::nullopt;
  const plan::Operand& whole = group.inputs[load->input];
  plan::Operand along{.dtype = whole.dtype, .constant = whole.constant};
  for (const int axis : axes) {
    along.shape.push_back(whole.shape[axis]);
    along.strides.push_back(whole.strides[axis]);
  }
  const Tensor values = reference::convert(along.dense_constant(), DType::Float32);
  return values.reshaped({values.count()});
}

std::optional<int> take_residual(plan::Group& group) {
  const plan::Operand& output = group.output();
  const auto load = take(group.formula, ir::Fn::Add, [&](const Step& step) {
    if (step.kind != Step::Kind::Load) return false;
    const plan::Operand& operand = group.inputs[step.input];
    return operand.dtype == output.dtype && operand.strides == output.strides &&
           !operand.external && operand.alignment >= std::min<int64_t>(16, output.alignment);
  });
  return load ? std::optional(load->input) : std::nullopt;
}

bool take_relu(plan::Group& group) {
  return take(group.formula, ir::Fn::Max,
              [](const Step& step) { return is_immediate(step) && value_of(step) == 0; })
      .has_value();
}

plan::Group without_anchor(plan::Group group, const plan::Operand& result) {
  for (Step& step : group.formula.steps) {
    if (step.kind == Step::Kind::Anchor)
      step = {Step::Kind::Load, step.dtype, static_cast<int>(group.inputs.size())};
  }
  group.inputs.push_back(result);
  group.anchor.reset();
  return group;
}

}  // namespace conrod::cuda
