#include "tools/verify/shadow.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/report.h"
#include "lower/analysis.h"
#include "plan/schedule.h"
#include "tools/verify/difference.h"
#include "tools/verify/plain_group.h"

namespace conrod::tools {
namespace {

using plan::Buffer;
using plan::Location;
using plan::Step;

/// The kernel at which a value went wrong.
using Blame = std::optional<size_t>;

Blame earlier(Blame a, Blame b) { return a && b ? std::min(a, b) : a ? a : b; }

/// A buffer as the kernels fill it, and as it would be without narrowing.
struct Twins {
  Tensor actual;
  Tensor truth;
  Blame blame;
};

const std::vector<Location>& reads_of(const Step& step) {
  return step.joint ? step.joint->inputs : step.inputs;
}

/// One run of one schedule.
class Stretch {
 public:
  Stretch(const plan::Schedule& schedule, const ir::Binding& binding, plan::Queue& queue,
          plan::Precision precision)
      : schedule_(schedule),
        binding_(binding),
        queue_(queue),
        precision_(precision),
        buffers_(schedule.buffers.size()),
        last_uses_(schedule.buffers.size()) {
    for (const Step& step : schedule.steps) {
      for (const Location& place : reads_of(step)) last_uses_[place.buffer] = &step;
      for (const Location& place : step.outputs) last_uses_[place.buffer] = &step;
    }
  }

  Twins& buffer(size_t number) { return buffers_[number]; }

  Tensor on_host(const Tensor& tensor) const {
    if (tensor.device().is_cpu()) return tensor;
    Tensor copy(tensor.dtype(), tensor.shape());
    queue_.copy(tensor, copy);
    return copy;
  }

  /// Gives `self` the blame if its result is the first that is beyond the tolerance.
  Sighting run(const Step& step, size_t self, double tolerance) {
    make_room(step);
    // The step before a joint has run alone, to show the value that the joint does not store.
    const bool is_joined = step.joint &&
                           ir::product(step.group.inputs[0].shape).evaluate(binding_) != 0 &&
                           launch(*step.joint);
    if (!is_joined) launch(step);
    const PlainGroup actual = view(step, &Twins::actual);
    const PlainGroup truth = view(step, &Twins::truth);
    try {
      truth.evaluate();
    } catch (const Error&) {
      // Sizes come from the actual run, and the true indices may not fit them.
      truth.copy_outputs_of(actual);
    }

    Sighting seen{origins_of(step), summary(step.group),
                  is_joined ? step.joint->tactic : step.tactic};
    const bool narrows = narrows_operands(step);
    Blame blame;
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      const bool is_weight =
          schedule_.buffers[step.inputs[i].buffer].kind == Buffer::Kind::Constant;
      if (is_weight) continue;
      const Tensor read = actual.input(i);
      const Tensor meant = truth.input(i);
      const double error = difference(read, meant).error;
      seen.inherited = std::max(seen.inherited, error);
      if (error > tolerance) blame = earlier(blame, buffers_[step.inputs[i].buffer].blame);
      if (read.dtype() != meant.dtype() || (narrows && i < std::min(step.group.anchor_inputs, 3)))
        seen.narrow_peak = std::max(seen.narrow_peak, peak_of(meant));
    }
    for (int i = 0; i < std::ssize(step.outputs); ++i)
      judge(actual.output(i), truth.output(i), seen);
    // A library may narrow a contraction's result before the formula scales it down.
    if (narrows && std::isinf(seen.error) && std::isfinite(seen.inherited))
      seen.narrow_peak = std::max(seen.narrow_peak, peak_of(truth.anchor_result()));
    seen.overflows = seen.narrow_peak > (precision_ == plan::Precision::Fp16 ? 65504 : 3.389e38);
    if (!seen.overflows && std::isfinite(seen.inherited)) check_kernel(step, actual, seen);

    for (const Location& place : step.outputs) {
      Blame& kept = buffers_[place.buffer].blame;
      if (seen.error > tolerance) kept = earlier(kept, blame.value_or(self));
    }
    return seen;
  }

  void release_after(const Step& step) {
    for (const auto* places : {&reads_of(step), &step.outputs}) {
      for (const Location& place : *places) {
        if (last_uses_[place.buffer] == &step && is_in_arena(place)) buffers_[place.buffer] = {};
      }
    }
  }

 private:
  bool is_in_arena(const Location& place) const {
    return schedule_.buffers[place.buffer].kind == Buffer::Kind::Arena;
  }

  /// A copy of one of the model's inputs works for the node that reads it.
  ir::Origins origins_of(const Step& step) const {
    if (!step.group.origins.empty()) return step.group.origins;
    const auto reader = std::ranges::find_if(schedule_.steps, [&](const Step& other) {
      return std::ranges::count(other.inputs, step.outputs[0].buffer, &Location::buffer) > 0;
    });
    return reader != schedule_.steps.end() ? reader->group.origins : ir::Origins();
  }

  bool narrows_operands(const Step& step) const {
    const std::optional<ir::Op>& anchor = step.group.anchor;
    return storage_type(precision_) != DType::Float32 && !step.wide && anchor &&
           anchor->is<ir::op::Conv, ir::op::ConvTranspose, ir::op::MatMul, ir::op::Attention>() &&
           step.group.formula.steps.front().dtype == DType::Float32;
  }

  void make_room(const Step& step) {
    for (const Location& place : step.outputs) {
      const Buffer& buffer = schedule_.buffers[place.buffer];
      Twins& twins = buffers_[place.buffer];
      if (twins.truth.count() > 0) continue;
      const Shape shape = {buffer.count.evaluate(binding_)};
      const bool narrowed = buffer.dtype == storage_type(precision_) &&
                            step.group.formula.steps.back().dtype == DType::Float32;
      if (is_in_arena(place)) twins.actual = queue_.allocate(buffer.dtype, shape);
      twins.truth = Tensor::zeros(narrowed ? DType::Float32 : buffer.dtype, shape);
    }
  }

  void* address(const Tensor& buffer, const Location& place) const {
    return buffer.data<char>() + place.offset.evaluate(binding_) * size_of(buffer.dtype());
  }

  /// False if it is a joint that leaves these sizes to its steps.
  bool launch(const Step& step) {
    const std::unique_ptr<plan::Launch> launch = step.kernel->bind(binding_, queue_);
    if (launch == nullptr) return false;
    const Tensor workspace = queue_.allocate(DType::UInt8, {launch->workspace_bytes()});
    plan::Call call{.launch = launch.get(),
                    .arguments = {.workspace = workspace.data()},
                    .origins = &step.group.origins};
    for (int i = 0; const Location& place : step.inputs) {
      const bool held = step.kernel->holds(i++);
      call.arguments.inputs.push_back(held ? nullptr
                                           : address(buffers_[place.buffer].actual, place));
    }
    for (const Location& place : step.outputs)
      call.arguments.outputs.push_back(address(buffers_[place.buffer].actual, place));
    queue_.issue(call);
    queue_.wait();
    return true;
  }

  /// The step's group over host memory that holds one side of its buffers.
  PlainGroup view(const Step& step, Tensor Twins::*side) const {
    const auto memory = [&](const Location& place, const plan::Operand& operand) {
      if (operand.constant) return *operand.constant;
      const bool is_weight = schedule_.buffers[place.buffer].kind == Buffer::Kind::Constant;
      const Tensor whole = on_host(buffers_[place.buffer].*(is_weight ? &Twins::actual : side));
      if (whole.count() == 0) return Tensor(operand.dtype, {0});
      return Tensor(whole.dtype(), {1}, address(whole, place), whole.owner());
    };
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::ranges::transform(step.inputs, step.group.inputs, std::back_inserter(inputs), memory);
    std::ranges::transform(step.outputs, step.group.outputs, std::back_inserter(outputs), memory);
    return {step.group, binding_, std::move(inputs), std::move(outputs)};
  }

  void judge(const Tensor& stored, const Tensor& meant, Sighting& seen) const {
    constexpr double kSmallestNormalHalf = 0x1p-14;
    seen.error = std::max(seen.error, difference(stored, meant).error);
    if (stored.dtype() == meant.dtype()) return;
    const double peak = peak_of(meant);
    seen.narrow_peak = std::max(seen.narrow_peak, peak);
    seen.underflows |=
        precision_ == plan::Precision::Fp16 && peak > 0 && peak < kSmallestNormalHalf;
  }

  /// Several times what rounding and another order of sums give.
  double allowance(const Step& step, const PlainGroup& group) const {
    const auto stores = [&](DType dtype) {
      return std::ranges::count(step.group.inputs, dtype, &plan::Operand::dtype) > 0 ||
             step.group.output().dtype == dtype;
    };
    if (precision_ == plan::Precision::Bf16 || stores(DType::BFloat16)) return 4e-2;
    if (!is_float(step.group.output().dtype) || group.rounds()) return 1e-2;
    return precision_ != plan::Precision::Fp32 || stores(DType::Float16) ? 1e-2 : 2e-4;
  }

  void check_kernel(const Step& step, const PlainGroup& actual, Sighting& seen) const {
    const double allowed = allowance(step, actual);
    if (seen.error <= allowed) return;
    double error = actual.error_of_outputs();
    if (error > allowed && narrows_operands(step)) {
      error = std::min(error, actual.with_operands_in(storage_type(precision_)).error_of_outputs());
    }
    const bool sums_integers =
        step.group.anchor && step.group.formula.steps.front().dtype == DType::Int32;
    if (error > allowed && !(sums_integers && error <= allowed + actual.error_from_rounded_sums()))
      seen.miscalculation = error;
  }

  const plan::Schedule& schedule_;
  const ir::Binding& binding_;
  plan::Queue& queue_;
  plan::Precision precision_;
  std::vector<Twins> buffers_;
  std::vector<const Step*> last_uses_;
};

class Shadow final : public plan::Watcher {
 public:
  Shadow(plan::Precision precision, double tolerance)
      : precision_(precision), tolerance_(tolerance) {}

  void run(const plan::Schedule& schedule, const ir::Binding& binding,
           const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
           plan::Queue& queue) override {
    std::erase_if(handed_on_, [](const auto& entry) { return entry.second.owner.expired(); });
    Stretch stretch(schedule, binding, queue, precision_);
    for (size_t i = 0; const Buffer& buffer : schedule.buffers) {
      Twins& twins = stretch.buffer(i++);
      if (buffer.kind == Buffer::Kind::Input) twins = twins_of(inputs[buffer.port], stretch);
      if (buffer.kind == Buffer::Kind::Output) twins.actual = outputs[buffer.port];
      if (buffer.kind == Buffer::Kind::Constant) twins.actual = buffer.value;
    }
    for (int64_t done = 0; const Step& step : schedule.steps) {
      progress("checking kernels", done++, std::ssize(schedule.steps));
      if (ir::product(step.group.output().shape).evaluate(binding) != 0) watch(step, stretch);
      stretch.release_after(step);
    }
    for (size_t i = 0; const Buffer& buffer : schedule.buffers) {
      const Twins& twins = stretch.buffer(i++);
      if (buffer.kind != Buffer::Kind::Output) continue;
      result.first_wrong = earlier(result.first_wrong, twins.blame);
      // Indices must stay true to the sizes that the host reads from them.
      if (is_float(buffer.dtype))
        handed_on_[twins.actual.data()] = {twins.actual.owner(), twins.truth, twins.blame};
    }
  }

  Shadowing result;

 private:
  /// A result of one stretch, which a later one may read.
  struct HandedOn {
    std::weak_ptr<const void> owner;
    Tensor truth;
    Blame blame;
  };

  Twins twins_of(const Tensor& input, const Stretch& stretch) const {
    const auto found = handed_on_.find(input.data());
    if (found != handed_on_.end() && found->second.truth.count() == input.count() &&
        found->second.truth.dtype() == input.dtype()) {
      return {input, found->second.truth, found->second.blame};
    }
    return {input, stretch.on_host(input)};
  }

  void watch(const Step& step, Stretch& stretch) {
    const auto [entry, is_new] = numbers_.emplace(&step, result.kernels.size());
    if (is_new) result.kernels.emplace_back();
    Sighting seen = stretch.run(step, entry->second, tolerance_);
    Sighting& kept = result.kernels[entry->second];
    const bool explains = kept.overflows || kept.miscalculation;
    if (!explains && (seen.overflows || seen.miscalculation || seen.error >= kept.error))
      kept = std::move(seen);
  }

  plan::Precision precision_;
  double tolerance_;
  std::map<const Step*, size_t> numbers_;
  std::map<const void*, HandedOn> handed_on_;
};

}  // namespace

Shadowing shadow(const engine::Engine& engine, const Data& inputs, double tolerance) {
  Shadow watcher(engine.backend().precision(), tolerance);
  Data outputs = engine.executable().watch(engine.graph(), inputs, watcher);
  watcher.result.outputs = std::move(outputs);
  return std::move(watcher.result);
}

}  // namespace conrod::tools
