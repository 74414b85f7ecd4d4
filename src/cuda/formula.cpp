#include "cuda/formula.h"

#include <algorithm>
#include <cmath>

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

std::optional<Tensor> values_along(const plan::Operand& operand, const ir::Axes& axes) {
  const auto fits = [&](int axis) {
    return std::ranges::count(axes, axis) > 0 ? operand.shape[axis].is_constant()
                                              : operand.strides[axis] == 0;
  };
  if (!operand.constant || !std::ranges::all_of(plan::row_major(operand.rank()), fits))
    return std::nullopt;
  plan::Operand along{.dtype = operand.dtype, .constant = operand.constant};
  for (const int axis : axes) {
    along.shape.push_back(operand.shape[axis]);
    along.strides.push_back(operand.strides[axis]);
  }
  const Tensor values = reference::convert(along.dense_constant(), DType::Float32);
  return values.reshaped({values.count()});
}

std::optional<Tensor> take_bias(plan::Group& group, const ir::Axes& axes) {
  std::optional<Tensor> bias;
  take(group.formula, ir::Fn::Add, [&](const Step& step) {
    if (step.kind == Step::Kind::Load) bias = values_along(group.inputs[step.input], axes);
    return bias.has_value();
  });
  return bias;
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

std::optional<Rounding> rounding_to_bytes(const plan::Formula& formula) {
  const auto applies = [](const Step& step, ir::Fn fn, DType dtype = DType::Float32) {
    return step.kind == Step::Kind::Apply && step.fn == fn && step.dtype == dtype;
  };
  const auto argument = [&](const Step& step, int i) { return &formula.steps[step.arguments[i]]; };
  if (!applies(formula.steps.back(), ir::Fn::Cast, DType::UInt8)) return std::nullopt;
  const Step* whole = argument(formula.steps.back(), 0);
  float zero = 0;
  if (applies(*whole, ir::Fn::Add) && is_immediate(*argument(*whole, 1))) {
    zero = value_of(*argument(*whole, 1));
    whole = argument(*whole, 0);
  }
  if (!applies(*whole, ir::Fn::Round) || std::abs(zero) > 1024 || zero != std::floor(zero))
    return std::nullopt;
  return Rounding{whole->arguments[0], static_cast<int>(zero)};
}

void multiply_before_rounding(plan::Formula& formula) {
  const std::optional<Rounding> rounding = rounding_to_bytes(formula);
  if (!rounding) return;
  Step& quotient = formula.steps[rounding->step];
  if (quotient.kind != Step::Kind::Apply || quotient.fn != ir::Fn::Div) return;
  const int number = quotient.arguments[1];
  Step& divisor = formula.steps[number];
  const auto reads_it = [&](const Step& step) {
    return std::ranges::count(step.arguments, number);
  };
  if (!is_immediate(divisor) || !std::isnormal(1 / value_of(divisor)) ||
      std::ranges::count_if(formula.steps, reads_it) > 1) {
    return;
  }
  divisor.value = Tensor::scalar(1 / value_of(divisor));
  quotient.fn = ir::Fn::Mul;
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
