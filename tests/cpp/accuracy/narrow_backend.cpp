#include "accuracy/narrow_backend.h"

#include <gtest/gtest.h>

#include <cstring>

#include "plan/backend.h"
#include "reference/evaluate.h"

namespace conrod {
namespace {

namespace op = ir::op;
using plan::Group;

bool is_contraction(const ir::Op& op) { return op.is<op::Conv, op::MatMul, op::Attention>(); }

class PlainLaunch final : public plan::Launch {
 public:
  PlainLaunch(const Group& group, ir::Binding binding, bool wrong)
      : group_(group), binding_(std::move(binding)), wrong_(wrong) {}

  void run(const plan::Arguments& arguments, plan::Queue&) const override {
    plan::evaluate(group_, binding_, arguments.inputs, arguments.outputs);
    if (!wrong_) return;
    const Tensor stray = reference::convert(Tensor::scalar(50.0F), group_.output().dtype);
    std::memcpy(arguments.outputs[0], stray.data(), stray.byte_size());
  }

 private:
  const Group& group_;
  ir::Binding binding_;
  bool wrong_;
};

class PlainKernel final : public plan::Kernel {
 public:
  PlainKernel(Group group, DType storage, bool wrong) : group_(std::move(group)), wrong_(wrong) {
    if (!group_.anchor || !is_contraction(*group_.anchor)) return;
    for (int i = 0; i < std::min(group_.anchor_inputs, 3); ++i) {
      plan::Operand& factor = group_.inputs[i];
      if (!factor.constant) {
        EXPECT_EQ(factor.dtype, storage) << "the demand of " << summary(group_) << " is not met";
      } else if (factor.dtype == DType::Float32) {
        factor.constant = reference::convert(*factor.constant, storage);
        factor.dtype = storage;
      }
    }
  }

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding, plan::Queue&) const override {
    return std::make_unique<PlainLaunch>(group_, binding, wrong_);
  }

 private:
  Group group_;
  bool wrong_;
};

class HostQueue final : public plan::Queue {
 public:
  explicit HostQueue(bool wrong_replay) : wrong_replay_(wrong_replay) {}

  Tensor allocate(DType dtype, const Shape& shape) override { return Tensor::zeros(dtype, shape); }
  void copy(const Tensor& from, const Tensor& to) override {
    if (from.count() > 0) std::memmove(to.data(), from.data(), from.byte_size());
  }
  std::unique_ptr<plan::Recording> record(std::span<const plan::Call>) override {
    return wrong_replay_ ? std::make_unique<Skipping>(*this) : nullptr;
  }

 private:
  class Skipping final : public plan::Recording {
   public:
    explicit Skipping(Queue& queue) : queue_(queue) {}
    void replay(std::span<const plan::Call> calls, bool) override {
      for (const plan::Call& call : calls.first(calls.size() - 1)) queue_.issue(call);
    }

   private:
    Queue& queue_;
  };

  bool wrong_replay_;
};

class NarrowBackend final : public plan::Backend {
 public:
  NarrowBackend(const plan::BackendOptions& options, Faults faults)
      : Backend(options.cache), precision_(options.precision), faults_(std::move(faults)) {}

  Device device() const override { return {}; }
  std::string description() const override { return "narrow backend"; }
  std::string fingerprint() const override { return description(); }
  plan::Precision precision() const override { return precision_; }

  bool runs(const ir::Node& node) const override {
    if (node.op.is<op::Attention>()) return storage_type(precision_) != DType::Float32;
    return !node.op.is<op::ConvTranspose>() &&
           (!is_contraction(node.op) || node.inputs[0].dtype() == DType::Float32);
  }
  plan::Demand input_demand(const ir::Node& anchor, int input) const override {
    return {output_demand(anchor), is_contraction(anchor.op) && input < 3};
  }
  plan::Demand::Layout output_demand(const ir::Node& anchor) const override {
    return anchor.op.is<op::Conv>() ? plan::Demand::Layout::ChannelsLast
                                    : plan::Demand::Layout::Any;
  }

  std::vector<plan::Tactic> tactics(const Group& group, const ir::Binding&) override {
    const bool wrong = group.anchor && std::ranges::any_of(group.origins, [&](const auto& source) {
                         return source->name == faults_.wrong_tactic_at;
                       });
    const auto make = [&group, wrong, this] {
      return std::make_unique<PlainKernel>(group, storage_type(precision_), wrong);
    };
    return {{wrong ? "planted" : "plain", make}};
  }

  std::unique_ptr<plan::Queue> make_queue() override {
    return std::make_unique<HostQueue>(faults_.wrong_replay);
  }
  Tensor upload(const Tensor& tensor) override { return tensor; }

 private:
  plan::Precision precision_;
  Faults faults_;
};

}  // namespace

engine::Placement on_narrow_backend(const Faults& faults) {
  return {.stand_in = [faults](const plan::BackendOptions& options) {
    return std::make_shared<NarrowBackend>(options, faults);
  }};
}

}  // namespace conrod
