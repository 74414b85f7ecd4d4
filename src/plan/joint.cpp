#include "plan/joint.h"

#include <algorithm>

namespace conrod::plan {
namespace {

class LaunchApart final : public Launch {
 public:
  LaunchApart(const Step& first, const Step& second, const ir::Binding& binding, Queue& queue)
      : first_(first.kernel->bind(binding, queue)),
        second_(second.kernel->bind(binding, queue)),
        first_inputs_(std::ssize(first.inputs)) {}

  int64_t workspace_bytes() const override {
    return std::max(first_->workspace_bytes(), second_->workspace_bytes());
  }

  void run(const Arguments& both, Queue& queue) const override {
    const auto between = both.inputs.begin() + first_inputs_;
    first_->run({{both.inputs.begin(), between}, {*between}, both.workspace, false}, queue);
    second_->run({{between, both.inputs.end()}, both.outputs, both.workspace, true}, queue);
  }

 private:
  std::unique_ptr<Launch> first_;
  std::unique_ptr<Launch> second_;
  int64_t first_inputs_;
};

/// It only runs in trials, which give it every argument. If it is chosen there is no joint, so it
/// says that it holds its constants, lest they be put on the device for it.
class KernelsApart final : public Kernel {
 public:
  KernelsApart(const Step& first, const Step& second) : first_(first), second_(second) {}

  bool holds(int) const override { return true; }
  std::unique_ptr<Launch> bind(const ir::Binding& binding, Queue& queue) const override {
    return std::make_unique<LaunchApart>(first_, second_, binding, queue);
  }

 private:
  const Step& first_;
  const Step& second_;
};

}  // namespace

std::vector<bool> find_handovers(const Schedule& schedule) {
  std::vector<int> uses(schedule.buffers.size());
  for (const Step& step : schedule.steps) {
    for (const Location& input : step.inputs) ++uses[input.buffer];
    for (const Location& output : step.outputs) ++uses[output.buffer];
  }
  std::vector<bool> hands_on(schedule.steps.size());
  for (size_t at = 0; at + 1 < schedule.steps.size(); ++at) {
    const Step& step = schedule.steps[at];
    const Step& next = schedule.steps[at + 1];
    if (step.outputs.size() != 1 || next.inputs.empty()) continue;
    const Location& place = step.outputs[0];
    hands_on[at] = schedule.buffers[place.buffer].kind == Buffer::Kind::Arena &&
                   uses[place.buffer] == 2 && next.inputs[0].buffer == place.buffer &&
                   next.inputs[0].offset == place.offset &&
                   next.group.inputs[0].shape == step.group.output().shape &&
                   next.group.inputs[0].strides == step.group.output().strides;
  }
  return hands_on;
}

Step joint_of(const Step& first, const Step& second) {
  Step joint{joined(first.group, second.group), first.inputs, second.outputs};
  joint.inputs.insert(joint.inputs.end(), second.inputs.begin(), second.inputs.end());
  return joint;
}

Tactic apart(const Step& first, const Step& second) {
  return {std::string(kApart), [&] { return std::make_unique<KernelsApart>(first, second); }};
}

}  // namespace conrod::plan
