#include "cpu/backend.h"

#include <algorithm>
#include <cstring>

#include "base/system.h"

namespace conrod::cpu {
namespace {

using namespace ir;

class HostQueue : public plan::Queue {
 public:
  Tensor allocate(DType dtype, const Shape& shape) override { return {dtype, shape}; }
  void copy(const Tensor& from, const Tensor& to) override {
    if (from.count() > 0) std::memmove(to.data(), from.data(), from.byte_size());
  }
};

class ReferenceLaunch : public plan::Launch {
 public:
  ReferenceLaunch(std::shared_ptr<const plan::Group> group, Binding binding)
      : group_(std::move(group)), binding_(std::move(binding)) {}

  void run(const plan::Arguments& arguments, plan::Queue& /*queue*/) const override {
    plan::evaluate(*group_, binding_, arguments.inputs, arguments.outputs);
  }

 private:
  std::shared_ptr<const plan::Group> group_;
  Binding binding_;
};

class ReferenceKernel : public plan::Kernel {
 public:
  explicit ReferenceKernel(const plan::Group& group)
      : group_(std::make_shared<plan::Group>(group)) {}

  std::unique_ptr<plan::Launch> bind(const Binding& binding,
                                     plan::Queue& /*queue*/) const override {
    return std::make_unique<ReferenceLaunch>(group_, binding);
  }

 private:
  std::shared_ptr<const plan::Group> group_;
};

class CpuBackend : public plan::Backend {
 public:
  explicit CpuBackend(const plan::BackendOptions& options)
      : Backend(options.cache), threads_(options.threads.value_or(usable_cores())) {}

  Device device() const override { return {}; }
  std::string description() const override { return fmt::format("CPU, {} threads", threads_); }
  std::string fingerprint() const override { return description(); }
  plan::Precision precision() const override { return plan::Precision::Fp32; }

  bool runs(const Node& node) const override {
    const auto is_numeric = [](const Type& type) {
      return type.is_tensor() && type.dtype != DType::String;
    };
    return !node.op.is<op::NonZero, op::Nms, op::If, op::Loop, op::Host, op::Deferred>() &&
           std::ranges::all_of(node.types, is_numeric) &&
           std::ranges::all_of(node.inputs, is_numeric, &Value::type);
  }
  plan::Demand input_demand(const Node& /*anchor*/, int /*input*/) const override { return {}; }
  plan::Demand::Layout output_demand(const Node& /*anchor*/) const override {
    return plan::Demand::Layout::Any;
  }

  std::vector<plan::Tactic> tactics(const plan::Group& group, const Binding& /*typical*/) override {
    return {{"reference", [&group] { return std::make_unique<ReferenceKernel>(group); }}};
  }

  std::unique_ptr<plan::Queue> make_queue() override { return std::make_unique<HostQueue>(); }
  Tensor upload(const Tensor& tensor) override { return tensor; }

 private:
  int threads_;
};

}  // namespace

std::shared_ptr<plan::Backend> make_backend(const plan::BackendOptions& options) {
  return std::make_shared<CpuBackend>(options);
}

}  // namespace conrod::cpu
