#include "cuda/scaling.h"

#include <algorithm>
#include <cmath>

#include "cuda/formula.h"
#include "cuda/source.h"

namespace conrod::cuda {
namespace {

using ir::Fn;
using Step = plan::Formula::Step;

/// Follows a formula from its anchor for as long as the result has the form
/// clamp(sum * scale + shift + residual * weight, low, high).
class Follower {
 public:
  Follower(const plan::Group& group, const ir::Axes& axes)
      : group_(group),
        axes_(axes),
        steps_(group.formula.steps),
        scales_(extent(group.output().shape, axes).value(), 1),
        shifts_(scales_.size(), 0) {}

  /// False unless the sums become floats at once.
  bool follow() {
    const int anchor = static_cast<int>(std::ranges::find(steps_, Step::Kind::Anchor, &Step::kind) -
                                        steps_.begin());
    last_ = only_user(anchor);
    if (last_ < 0 || steps_[last_].fn != Fn::Cast || steps_[last_].dtype != DType::Float32)
      return false;
    for (int next = only_user(last_); next >= 0 && take(steps_[next]); next = only_user(last_))
      last_ = next;
    return true;
  }

  Scaling scaling() const {
    const auto floats = [](const std::vector<double>& values) {
      Tensor tensor(DType::Float32, {std::ssize(values)});
      std::ranges::copy(values, tensor.data<float>());
      return tensor;
    };
    return {floats(scales_), floats(shifts_)};
  }

  /// The formula, with the steps that were followed in their shortest form.
  plan::Formula shortened() const {
    std::vector<Step> steps(steps_.begin(), steps_.begin() + last_);
    const auto add = [&](Step step) {
      steps.push_back(std::move(step));
      return static_cast<int>(steps.size()) - 1;
    };
    const auto apply = [&](Fn fn, int a, int b) {
      return add(
          {.kind = Step::Kind::Apply, .dtype = DType::Float32, .fn = fn, .arguments = {a, b}});
    };
    const auto number = [&](double x) {
      return add({Step::Kind::Immediate, DType::Float32, 0, Tensor::scalar(static_cast<float>(x))});
    };
    int result = add({Step::Kind::Anchor, DType::Float32});
    if (residual_ >= 0) result = apply(Fn::Add, result, apply(Fn::Mul, residual_, number(weight_)));
    // The ends of a byte's range bound the result anyway.
    const std::optional<Rounding> rounding = rounding_to_bytes(group_.formula);
    const bool to_bytes = rounding && rounding->step == last_;
    if (low_ > (to_bytes ? -rounding->zero : -kEndless))
      result = apply(Fn::Max, result, number(low_));
    if (high_ < (to_bytes ? 255 - rounding->zero : kEndless))
      result = apply(Fn::Min, result, number(high_));

    for (Step step : std::span(steps_).subspan(last_ + 1)) {
      for (int& argument : step.arguments) argument += argument >= last_ ? result - last_ : 0;
      steps.push_back(std::move(step));
    }
    return {steps};
  }

 private:
  static constexpr double kEndless = INFINITY;

  /// Or -1.
  int only_user(int number) const {
    int user = -1;
    for (int i = number + 1; i < std::ssize(steps_); ++i) {
      const auto uses = std::ranges::count(steps_[i].arguments, number);
      if (uses > 1 || (uses == 1 && user >= 0)) return -1;
      if (uses == 1) user = i;
    }
    return user;
  }

  std::optional<double> number_at(int step) const {
    const bool is_number = steps_[step].kind == Step::Kind::Immediate;
    const float x = is_number ? *steps_[step].value.data<float>() : NAN;
    return std::isfinite(x) ? std::optional<double>(x) : std::nullopt;
  }

  bool is_clamped() const { return low_ > -kEndless || high_ < kEndless; }

  bool take(const Step& step) {
    if (step.dtype != DType::Float32 || step.arguments.size() != 2) return false;
    const bool is_first = step.arguments[0] == last_;
    if (!is_first && !ir::is_commutative(step.fn)) return false;
    const int other = step.arguments[is_first ? 1 : 0];
    if (const std::optional<double> x = number_at(other)) return take_number(step.fn, *x);
    if (is_clamped()) return false;
    return take_columns(step.fn, steps_[other]) || (step.fn == Fn::Add && take_residual(other));
  }

  bool take_number(Fn fn, double x) {
    if (fn == Fn::Max || fn == Fn::Min) {
      for (double* end : {&low_, &high_})
        *end = fn == Fn::Max ? std::max(*end, x) : std::min(*end, x);
      return true;
    }
    if (fn != Fn::Add && ((fn != Fn::Mul && fn != Fn::Div) || x <= 0)) return false;
    const double factor = fn == Fn::Add ? 1 : fn == Fn::Mul ? x : 1 / x;
    const double offset = fn == Fn::Add ? x : 0;
    for (double& scale : scales_) scale *= factor;
    for (double& shift : shifts_) shift = shift * factor + offset;
    for (double* end : {&low_, &high_}) *end = *end * factor + offset;
    weight_ *= factor;
    return true;
  }

  bool take_columns(Fn fn, const Step& load) {
    if (load.kind != Step::Kind::Load || (fn != Fn::Add && (fn != Fn::Mul || residual_ >= 0)))
      return false;
    const std::optional<Tensor> columns = values_along(group_.inputs[load.input], axes_);
    if (!columns) return false;
    for (size_t i = 0; const float x : columns->values<float>()) {
      if (fn == Fn::Mul) scales_[i] *= x;
      shifts_[i] = fn == Fn::Mul ? shifts_[i] * x : shifts_[i] + x;
      ++i;
    }
    return true;
  }

  bool take_residual(int number) {
    if (residual_ >= 0) return false;
    weight_ = 1;
    for (residual_ = number;; residual_ = steps_[residual_].arguments[0]) {
      const Step& step = steps_[residual_];
      const bool is_line =
          step.kind == Step::Kind::Apply && (step.fn == Fn::Add || step.fn == Fn::Mul);
      const std::optional<double> x = is_line ? number_at(step.arguments[1]) : std::nullopt;
      if (!x) return true;
      for (double& shift : shifts_) shift += step.fn == Fn::Add ? weight_ * *x : 0;
      if (step.fn == Fn::Mul) weight_ *= *x;
    }
  }

  const plan::Group& group_;
  const ir::Axes& axes_;
  const std::vector<Step>& steps_;
  /// The last step that was followed.
  int last_ = -1;
  std::vector<double> scales_;
  std::vector<double> shifts_;
  int residual_ = -1;
  double weight_ = 0;
  double low_ = -kEndless;
  double high_ = kEndless;
};

}  // namespace

std::optional<Scaling> take_scaling(plan::Group& group, const ir::Axes& axes) {
  Follower follower(group, axes);
  if (!follower.follow()) return std::nullopt;
  Scaling scaling = follower.scaling();
  group.formula = follower.shortened();
  return scaling;
}

}  // namespace conrod::cuda
