#include "plan/group.h"

#include <numeric>

#include "base/bytes.h"
#include "reference/evaluate.h"

namespace conrod::plan {
namespace {

using FormulaStep = Formula::Step;

Tensor read(const Operand& operand, const void* data, const ir::Binding& binding) {
  Tensor dense(operand.dtype, ir::evaluate(operand.shape, binding));
  reference::copy_strided(operand.dtype, dense.shape(), data,
                          ir::evaluate(operand.strides, binding), dense.data(),
                          dense_strides(dense.shape()));
  return dense;
}

void write(const Tensor& value, const Operand& operand, void* data, const ir::Binding& binding) {
  const Tensor stored = reference::convert(value, operand.dtype);
  reference::copy_strided(operand.dtype, ir::evaluate(operand.shape, binding), stored.data(),
                          dense_strides(stored.shape()), data,
                          ir::evaluate(operand.strides, binding));
}

/// An anchor computes on 16-bit floats in float32, whether the model or the plan narrowed them.
Tensor widened(const Tensor& tensor) {
  const bool half = tensor.dtype() == DType::Float16 || tensor.dtype() == DType::BFloat16;
  return half ? reference::convert(tensor, DType::Float32) : tensor;
}

std::string describe(const Operand& operand) {
  return fmt::format("{}{}{}@{}{}{}", operand.dtype, operand.shape, operand.strides,
                     operand.alignment, operand.external ? "e" : "", operand.constant ? "c" : "");
}

std::string describe(const FormulaStep& step) {
  switch (step.kind) {
    case FormulaStep::Kind::Anchor: return fmt::format("{} anchor", step.dtype);
    case FormulaStep::Kind::Load: return fmt::format("{} load {}", step.dtype, step.input);
    case FormulaStep::Kind::Immediate:
      return fmt::format("{} {}", step.dtype, digest(step.value.bytes()));
    default: return fmt::format("{} {}({})", step.dtype, step.fn, join(step.arguments, ","));
  }
}

}  // namespace

bool Operand::is_dense(const ir::Axes& order) const {
  ir::Dim expected = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] != 1 && strides[*axis] != expected) return false;
    expected = expected * shape[*axis];
  }
  return true;
}

std::optional<ir::Dim> Operand::pixel_pitch() const {
  if (rank() < 2 || (shape[1] != 1 && strides[1] != 1)) return std::nullopt;
  std::optional<ir::Dim> pitch;
  ir::Dim pixels = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (axis == 1 || shape[axis] == 1) continue;
    if (!pitch) pitch = strides[axis];
    if (strides[axis] != *pitch * pixels) return std::nullopt;
    pixels = pixels * shape[axis];
  }
  if (pitch && !ir::proves_at_most(shape[1], *pitch)) return std::nullopt;
  return pitch.value_or(shape[1]);
}

Tensor Operand::dense_constant() const {
  const Tensor& source = constant.value();
  if (!is_dense(row_major(rank()))) return read(*this, source.data(), {});
  return {dtype, ir::evaluate(shape), source.data(), source.owner()};
}

ir::Axes row_major(int rank) {
  ir::Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

ir::Axes channels_last(int rank) {
  ir::Axes order = row_major(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool quantises_float_sums(const Group& group) {
  const DType stored = group.output().dtype;
  return group.anchor && group.anchor->is<ir::op::Conv, ir::op::MatMul>() &&
         group.inputs[0].dtype == DType::Float32 &&
         (stored == DType::UInt8 || stored == DType::Int8);
}

Group joined(const Group& first, Group second) {
  for (FormulaStep& step : second.formula.steps) {
    if (step.kind == FormulaStep::Kind::Load) step.input += static_cast<int>(first.inputs.size());
  }
  second.inputs.insert(second.inputs.begin(), first.inputs.begin(), first.inputs.end());
  second.anchor_inputs = 0;
  ir::merge_origins(second.origins, first.origins);
  return second;
}

std::string summary(const Group& group) {
  std::vector<std::string> parts;
  if (group.anchor) parts.push_back(to_string(group.anchor->kind()));
  for (const FormulaStep& step : group.formula.steps) {
    if (step.kind == FormulaStep::Kind::Apply) parts.push_back(to_string(step.fn));
  }
  return parts.empty() ? "copy" : join(parts, "+");
}

std::string signature(const Group& group) {
  const auto show = [](const auto& item) { return describe(item); };
  return fmt::format("{} {} | {} | {}", group.anchor ? to_string(*group.anchor) : "",
                     join(group.inputs, " ", show), join(group.formula.steps, "; ", show),
                     join(group.outputs, " ", show));
}

void evaluate(const Group& group, const ir::Binding& binding, std::span<void* const> inputs,
              std::span<void* const> outputs) {
  const auto input = [&](int i) {
    const Operand& operand = group.inputs[i];
    return read(operand, operand.constant ? operand.constant->data() : inputs[i], binding);
  };
  Data anchor_results;
  if (group.anchor) {
    Data arguments;
    for (int i = 0; i < group.anchor_inputs; ++i) {
      arguments.emplace_back(widened(input(i)));
    }
    anchor_results = reference::evaluate(*group.anchor, arguments, binding);
  }
  std::vector<Tensor> results;
  const auto compute = [&](const FormulaStep& step) -> Tensor {
    if (step.kind == FormulaStep::Kind::Anchor) {
      return reference::convert(std::get<Tensor>(anchor_results[0]), step.dtype);
    }
    if (step.kind == FormulaStep::Kind::Load)
      return reference::convert(input(step.input), step.dtype);
    if (step.kind == FormulaStep::Kind::Immediate) return step.value;
    Data arguments;
    for (const int argument : step.arguments) arguments.emplace_back(results[argument]);
    return std::get<Tensor>(reference::evaluate(ir::op::Map{step.fn, step.dtype}, arguments)[0]);
  };
  for (const FormulaStep& step : group.formula.steps) results.push_back(compute(step));

  // A formula of immediates alone gives a scalar.
  const Data whole =
      reference::evaluate(ir::op::Broadcast{group.output().shape}, {results.back()}, binding);
  write(std::get<Tensor>(whole[0]), group.output(), outputs[0], binding);
  for (size_t i = 1; i < group.outputs.size(); ++i) {
    write(std::get<Tensor>(anchor_results[i]), group.outputs[i], outputs[i], binding);
  }
}

}  // namespace conrod::plan
