#include "tools/verify/plain_group.h"

#include <algorithm>
#include <cmath>

#include "reference/evaluate.h"
#include "tools/verify/difference.h"

namespace conrod::tools {
namespace {

std::vector<void*> addresses_of(const std::vector<Tensor>& tensors) {
  std::vector<void*> addresses;
  for (const Tensor& tensor : tensors) addresses.push_back(tensor.data());
  return addresses;
}

bool has_steps(const plan::Formula& formula) {
  return std::ranges::any_of(formula.steps, [](const plan::Formula::Step& step) {
    return step.kind == plan::Formula::Step::Kind::Apply &&
           (step.fn == ir::Fn::Round || step.fn == ir::Fn::Floor || step.fn == ir::Fn::Ceil);
  });
}

/// The share of values that are further off than their last digits.
double share_stepped(const Tensor& actual, const Tensor& expected) {
  const Tensor a = reference::convert(actual, DType::Float32);
  const Tensor b = reference::convert(expected, DType::Float32);
  const double slack = 1e-3 * peak_of(b);
  int64_t stepped = 0;
  for (int64_t i = 0; i < b.count(); ++i)
    stepped += std::abs(a.data<float>()[i] - b.data<float>()[i]) > slack ? 1 : 0;
  return static_cast<double>(stepped) / static_cast<double>(b.count());
}

/// Each cast of the anchor's result to Float32 is followed by a product with `factor`.
plan::Formula with_scaled_anchor(const plan::Formula& formula, float factor) {
  using Step = plan::Formula::Step;
  std::vector<Step> steps;
  std::vector<int> places;
  const auto add = [&](Step step) {
    steps.push_back(std::move(step));
    return static_cast<int>(steps.size()) - 1;
  };
  for (Step step : formula.steps) {
    for (int& argument : step.arguments) argument = places[argument];
    const bool casts_anchor = step.kind == Step::Kind::Apply && step.fn == ir::Fn::Cast &&
                              step.dtype == DType::Float32 &&
                              steps[step.arguments[0]].kind == Step::Kind::Anchor;
    places.push_back(add(std::move(step)));
    if (!casts_anchor) continue;
    const int by = add({Step::Kind::Immediate, DType::Float32, 0, Tensor::scalar(factor)});
    places.back() =
        add({Step::Kind::Apply, DType::Float32, 0, {}, ir::Fn::Mul, {places.back(), by}});
  }
  return {steps};
}

}  // namespace

PlainGroup::PlainGroup(plan::Group group, const ir::Binding& binding, std::vector<Tensor> inputs,
                       std::vector<Tensor> outputs)
    : group_(std::move(group)),
      binding_(binding),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)) {
  for (size_t i = 0; i < inputs_.size(); ++i) group_.inputs[i].dtype = inputs_[i].dtype();
  for (size_t i = 0; i < outputs_.size(); ++i) group_.outputs[i].dtype = outputs_[i].dtype();
}

void PlainGroup::evaluate() const {
  plan::evaluate(group_, binding_, addresses_of(inputs_), addresses_of(outputs_));
}

void PlainGroup::copy_outputs_of(const PlainGroup& other) const {
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    const Tensor values = reference::convert(other.output(i), outputs_[i].dtype());
    reference::copy_strided(values.dtype(), values.shape(), values.data(),
                            dense_strides(values.shape()), outputs_[i].data(),
                            ir::evaluate(group_.outputs[i].strides, binding_));
  }
}

PlainGroup PlainGroup::evaluated_aside() const {
  PlainGroup again = *this;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    plan::Operand& operand = again.group_.outputs[i];
    point(operand, again.outputs_[i], {operand.dtype, ir::evaluate(operand.shape, binding_)});
  }
  again.evaluate();
  return again;
}

double PlainGroup::error_from_rounded_sums() const {
  const auto result_with = [&](float factor) {
    PlainGroup nudged = *this;
    nudged.group_.formula = with_scaled_anchor(group_.formula, factor);
    return nudged.evaluated_aside().outputs_[0];
  };
  constexpr float kNudge = 0x1p-21F;
  return difference(result_with(1 + kNudge), result_with(1 - kNudge)).error;
}

double PlainGroup::error_of_outputs() const {
  const PlainGroup again = evaluated_aside();
  double error = 0;
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    const Tensor actual = output(i);
    double off = difference(actual, again.outputs_[i]).error;
    if (off > 0 && std::isfinite(off) && has_steps(group_.formula))
      off = std::min(off, share_stepped(actual, again.outputs_[i]));
    error = std::max(error, off);
  }
  return error;
}

bool PlainGroup::rounds() const { return has_steps(group_.formula); }

Tensor PlainGroup::anchor_result() const {
  PlainGroup bare = *this;
  bare.group_.formula.steps.resize(1);
  point(bare.group_.outputs[0], bare.outputs_[0],
        {DType::Float32, ir::evaluate(group_.output().shape, binding_)});
  bare.evaluate();
  return bare.outputs_[0];
}

PlainGroup PlainGroup::with_operands_in(DType narrow) const {
  constexpr int kMostFactors = 3;  // Attention's bias is a fourth input.
  PlainGroup rounded = *this;
  for (int i = 0; i < std::min(group_.anchor_inputs, kMostFactors); ++i)
    point(rounded.group_.inputs[i], rounded.inputs_[i], reference::convert(input(i), narrow));
  return rounded;
}

Tensor PlainGroup::gather(const plan::Operand& operand, const Tensor& memory) const {
  Shape shape = ir::evaluate(operand.shape, binding_);
  const Shape strides = ir::evaluate(operand.strides, binding_);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0) shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  Tensor dense(operand.dtype, shape);
  reference::copy_strided(operand.dtype, shape, memory.data(), strides, dense.data(),
                          dense_strides(shape));
  return dense;
}

void PlainGroup::point(plan::Operand& operand, Tensor& memory, const Tensor& dense) {
  Shape strides = dense_strides(dense.shape());
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (dense.shape()[axis] == 1) strides[axis] = 0;
  }
  operand = {dense.dtype(), operand.shape, ir::to_dims(strides)};
  memory = dense;
}

}  // namespace conrod::tools
