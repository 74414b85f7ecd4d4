#include "cpu/backend.h"

#include <algorithm>
#include <cstring>

#include "base/system.h"
#include "cpu/tactics.h"
#include "cpu/transformed_filter.h"
#include "cpu/words.h"

namespace conrod::cpu {
namespace {

namespace op = ir::op;
using Layout = plan::Demand::Layout;

class HostQueue : public plan::Queue {
 public:
  Tensor allocate(DType dtype, const Shape& shape) override { return {dtype, shape}; }
  void copy(const Tensor& from, const Tensor& to) override {
    if (from.count() > 0) std::memmove(to.data(), from.data(), from.byte_size());
  }

  /// Only once, since a repeat would find its weights in the cache, as a real run does not.
  double time(const plan::Call& call) override {
    const double start = now();
    issue(call);
    return now() - start;
  }
};

/// Whether a transposed convolution fills its vectors only with all its phases together, and has an
/// input that outweighs the padding which those take.
bool gains_by_phases(const ir::Node& node) {
  constexpr int64_t kFewChannels = 7;
  const auto& [window, groups] = *node.op.as<op::ConvTranspose>();
  if (node.types[0].dtype != DType::Float32 || window.rank() > 2 || groups != 1 ||
      !window.has_whole_phases()) {
    return false;
  }
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t padding = window.size[i] / window.stride[i] - 1;
    if (proves_at_most(node.inputs[0].dim(2 + i), 2 * padding)) return false;
  }
  return proves_at_most(node.inputs[1].dim(1), kFewChannels);
}

class CpuBackend : public plan::Backend {
 public:
  explicit CpuBackend(const plan::BackendOptions& options)
      : Backend(options.cache),
        machine_(
            std::make_shared<Machine>(chosen_isa(), options.threads.value_or(usable_cores()))) {
    if (options.precision == plan::Precision::Bf16) machine_->halves = fast_halves(machine_->isa);
  }

  Device device() const override { return {}; }
  std::string description() const override {
    return fmt::format("CPU ({}, {} thread{})", name_of(machine_->isa), machine_->threads(),
                       machine_->threads() == 1 ? "" : "s");
  }
  std::string fingerprint() const override { return description(); }
  plan::Precision precision() const override {
    return machine_->halves != nullptr ? plan::Precision::Bf16 : plan::Precision::Fp32;
  }
  DType storage() const override { return DType::Float32; }

  std::vector<bool> narrowable_operands(const plan::Group& group,
                                        const ir::Binding& typical) const override {
    return cpu::narrowable_operands(*machine_, group, typical);
  }

  bool runs_halves() const override { return false; }
  void expect(const ir::Graph& graph) override {
    machine_->large_filter = TransformedFilter::least_large_size(graph);
  }

  bool runs(const ir::Node& node) const override {
    const auto is_numeric = [](const ir::Type& type) {
      return type.is_tensor() && type.dtype != DType::String;
    };
    if (ir::multiplies_bytes(node)) return gains_by_bytes(*machine_, node);
    if (node.op.is<op::ConvTranspose>() && gains_by_phases(node)) return false;
    // Bytes are pooled as float32.
    if (node.op.is<op::Pool>() && size_of(node.types[0].dtype) == 1) return false;
    // Codes are multiplied as float32.
    if (node.op.is<op::CodedMatMul>()) return machine_->halves == nullptr;
    return !node.op.is<op::If, op::Loop, op::Host, op::Deferred>() &&
           std::ranges::all_of(node.types, is_numeric) &&
           std::ranges::all_of(node.inputs, is_numeric, &ir::Value::type);
  }

  plan::Demand input_demand(const ir::Node& anchor, int input) const override {
    if (input != 0) return {};
    if (anchor.op.is<op::Pad, op::Blend>()) return {.like_result = true};
    if (const auto* align = anchor.op.as<op::RoiAlign>(); align != nullptr && !align->maximum)
      return {Layout::ChannelsLast};
    // A convolution reads an image's few channels in whatever layout they arrive.
    constexpr int64_t kImageChannels = 4;
    const auto* conv = anchor.op.as<op::Conv>();
    if (anchor.inputs[0].dtype() == DType::UInt8) return {output_demand(anchor)};
    const bool image = conv != nullptr && conv->groups == 1 &&
                       proves_at_most(anchor.inputs[0].dim(1), kImageChannels);
    return {image ? Layout::Any : output_demand(anchor)};
  }

  Layout output_demand(const ir::Node& anchor) const override {
    if (works_on_pixels(anchor.op)) return Layout::ChannelsLast;
    return anchor.op.is<op::MatMul, op::CodedMatMul, op::Attention>() ? Layout::Rows : Layout::Any;
  }

  /// Only the cheapest by the cost model, so that nothing is timed.
  std::vector<plan::Tactic> tactics(const plan::Group& group, const ir::Binding& typical) override {
    return {ranked_tactics(machine_, weights(), group, typical).front()};
  }

  std::unique_ptr<plan::Queue> make_queue() override { return std::make_unique<HostQueue>(); }
  Tensor upload(const Tensor& tensor) override { return tensor; }

 private:
  std::shared_ptr<Machine> machine_;
};

}  // namespace

std::shared_ptr<plan::Backend> make_backend(const plan::BackendOptions& options) {
  return std::make_shared<CpuBackend>(options);
}

}  // namespace conrod::cpu
