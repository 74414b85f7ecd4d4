#include "cuda/backend.h"

#include <algorithm>
#include <cmath>

#include "base/file.h"
#include "base/process.h"
#include "base/report.h"
#include "base/unavailable.h"
#include "cuda/cublas.h"
#include "cuda/cudnn.h"
#include "cuda/installed.h"
#include "cuda/queue.h"
#include "cuda/streams.h"
#include "cuda/tactics.h"
#include "cuda/volume.h"

namespace conrod::cuda {
namespace {

namespace op = ir::op;
using ir::OpKind;
using plan::Demand;
using plan::Precision;

using TacticFinder = Tactics (*)(const Request&);

/// Null for an operation that has no kernel.
TacticFinder finder_for(OpKind kind) {
  switch (kind) {
    case OpKind::Map:
    case OpKind::Iota:
    case OpKind::Sizes: return map_tactics;
    case OpKind::Check: return check_tactics;
    case OpKind::Pad: return pad_tactics;
    case OpKind::Gather:
    case OpKind::GatherElements:
    case OpKind::GatherNd: return gather_tactics;
    case OpKind::Blend: return blend_tactics;
    case OpKind::ScatterElements:
    case OpKind::ScatterNd: return scatter_tactics;
    case OpKind::Reduce: return reduce_tactics;
    case OpKind::ArgReduce: return arg_reduce_tactics;
    case OpKind::Accumulate: return accumulate_tactics;
    case OpKind::TopK: return top_k_tactics;
    case OpKind::Softmax:
    case OpKind::Norm: return normalise_tactics;
    case OpKind::MatMul: return matmul_tactics;
    case OpKind::Conv: return conv_tactics;
    case OpKind::Attention: return attention_tactics;
    case OpKind::Pool: return window_tactics;
    case OpKind::RoiAlign: return roi_align_tactics;
    case OpKind::Suppress: return suppress_tactics;
    default: return nullptr;
  }
}

/// Cards before Ampere have neither tf32 nor bf16.
Precision within_reach(Precision precision, const Gpu& gpu) {
  return gpu.architecture >= 80 || precision == Precision::Fp16 ? precision : Precision::Fp32;
}

bool overflows_float16(const plan::Operand& operand) {
  constexpr float kLargest = 65504;
  if (!operand.constant || operand.dtype != DType::Float32) return false;
  int64_t beyond = 0;
  for (const float x : operand.constant->values<float>()) beyond += std::abs(x) > kLargest ? 1 : 0;
  return beyond > 0;
}

/// `version` has two digits for each of its last two parts, and is 0 for a missing library.
std::string with_version(std::string_view library, int64_t version) {
  if (version == 0) return fmt::format("no {}", library);
  return fmt::format("{} {}.{}.{}", library, version / 10000, version / 100 % 100, version % 100);
}

class Backend final : public plan::Backend, public Streams {
 public:
  Backend(const Gpu& gpu, const plan::BackendOptions& options)
      : plan::Backend(options.cache),
        Streams(gpu),
        toolbox_{gpu,
                 within_reach(options.precision, gpu),
                 {gpu, cache()},
                 std::make_shared<Memory>(gpu),
                 weights(),
                 options.search},
        wide_toolbox_{gpu,       Precision::Fp32, {gpu, cache()}, toolbox_.memory,
                      weights(), options.search} {}

  Device device() const override { return toolbox_.gpu.device(); }
  std::string description() const override { return toolbox_.gpu.name; }
  Precision precision() const override { return toolbox_.precision; }

  std::string fingerprint() const override {
    const Gpu& gpu = toolbox_.gpu;
    const std::optional<int64_t> cap = toolbox_.search.workspace;
    return fmt::format("{}; sm_{}; {} multiprocessors; {}; kernel sources {}; {}; {}{}", gpu.name,
                       gpu.architecture, gpu.multiprocessors, precision(),
                       kernels_digest().substr(0, 16), with_version("cuDNN", cudnn_version()),
                       with_version("cuBLASLt", cublas_version()),
                       cap ? fmt::format("; a workspace of {} bytes", *cap) : "");
  }

  bool runs(const ir::Node& node) const override {
    const auto held = [](const ir::Type& type) {
      return type.is_tensor() && type_name(type.dtype);
    };
    if (!std::ranges::all_of(node.types, held) ||
        !std::ranges::all_of(node.inputs, held, &ir::Value::type))
      return false;
    if (node.op.is_view() || node.op.is<op::Concat, op::Constant>()) return true;
    if (node.op.is<op::Attention>()) return runs_attention(toolbox_, node);
    if (const auto* conv = node.op.as<op::Conv>(); conv && ir::multiplies_bytes(node)) {
      if (conv->groups > 1) return false;  // floats have faster kernels
    }
    if (node.op.is<op::Conv, op::Pool>()) return node.types[0].rank() <= 2 + kVolumeAxes;
    if (const auto* map = node.op.as<op::Map>(); map != nullptr && map->fn == ir::Fn::Bitcast) {
      return !is_half(map->to) && !is_half(node.inputs[0].dtype());  // formulas hold those as float
    }
    return finder_for(node.op.kind()) != nullptr;
  }

  Demand input_demand(const ir::Node& anchor, int input) const override {
    using Layout = Demand::Layout;
    if (anchor.op.is<op::MatMul>()) {
      return {input == 0 && anchor.inputs[1].constant() != nullptr ? Layout::Rows : Layout::Matrix,
              true};
    }
    if (anchor.op.is<op::Attention>()) return input < 3 ? Demand{Layout::Rows, true} : Demand{};
    if (input > 0) return {};
    if (const auto* conv = anchor.op.as<op::Conv>()) {
      if (is_depthwise(*conv, anchor.inputs[1].shape())) return {Layout::ChannelsLast};
      // A thin input is rearranged by its tactic, in the pass that also narrows it.
      const bool thin = conv->groups == 1 && !anchor.inputs[0].dim(1).is_multiple_of(8) &&
                        toolbox_.gpu.multiplies(toolbox_.stored(anchor.types[0].dtype));
      return thin ? Demand{} : Demand{Layout::ChannelsLast, true};
    }
    return {anchor.op.is<op::Pool>() ? Layout::ChannelsLast : Layout::Any};
  }

  Demand::Layout output_demand(const ir::Node& anchor) const override {
    if (anchor.op.is<op::Conv, op::Pool, op::RoiAlign>()) return Demand::Layout::ChannelsLast;
    return anchor.op.is<op::MatMul, op::Attention>() ? Demand::Layout::Rows : Demand::Layout::Any;
  }

  std::vector<plan::Tactic> tactics(const plan::Group& group, const ir::Binding& typical) override {
    const OpKind kind = group.anchor ? group.anchor->kind() : OpKind::Map;
    Tactics found = finder_for(kind)({is_wide(group) ? wide_toolbox_ : toolbox_, group, typical});
    if (found.back().name == "plain" && found.size() == 1) note_missing_library(kind);
    if (toolbox_.search.effort == plan::Effort::Low) found.resize(1);
    return found;
  }

  std::vector<plan::Tactic> joint_tactics(const plan::Group& first, const plan::Group& second,
                                          const ir::Binding& typical,
                                          const plan::Tactic& apart) override {
    Tactics found = cuda::joint_tactics(first, {toolbox_, second, typical}, apart);
    // Asked last, since it reads all the weights.
    return found.empty() || is_wide(first) || is_wide(second) ? Tactics() : found;
  }

  std::unique_ptr<plan::Queue> make_queue() override { return std::make_unique<Queue>(toolbox_); }
  Tensor upload(const Tensor& tensor) override { return toolbox_.memory->upload(tensor); }
  std::optional<int64_t> peak_device_bytes() const override {
    return toolbox_.memory->peak_bytes();
  }

 private:
  bool is_wide(const plan::Group& group) const {
    return precision() == Precision::Fp16 && group.anchor &&
           group.anchor->is<op::Conv, op::MatMul>() &&
           (overflows_float16(group.inputs[0]) || overflows_float16(group.inputs[1]));
  }

  void note_missing_library(OpKind kind) {
    const bool conv = kind == OpKind::Conv;
    if ((conv ? cudnn_version() : cublas_version()) != 0 || noted_[conv ? 1 : 0].exchange(true))
      return;
    note(fmt::format("{} was not found, so some {} run many times slower than they could\n  {}",
                     conv ? "cuDNN 9 (libcudnn.so.9)" : "cuBLASLt (libcublasLt.so)",
                     conv ? "convolutions" : "matrix products",
                     install_advice(toolbox_.gpu.driver_version >= 13000 ? 13 : 12)));
  }

  Toolbox toolbox_;
  /// For contractions whose weights fp16 cannot hold.
  Toolbox wide_toolbox_;
  std::array<std::atomic<bool>, 2> noted_{};
};

}  // namespace

std::optional<std::string> obstacle(int index) {
  try {
    require_nvrtc(Gpu::open(index));
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

bool lacks_only_nvrtc() {
  try {
    if (has_gpu()) require_nvrtc(Gpu::open(0));
    return false;
  } catch (const Error& error) {
    return dynamic_cast<const Unavailable*>(&error) != nullptr;
  }
}

bool has_gpu() {
  // Those of a PC, of Windows' Linux, and of newer and older Jetson boards.
  constexpr std::array kFiles = {"/dev/nvidiactl", "/dev/dxg", "/dev/nvgpu", "/dev/nvhost-gpu"};
  return !is_static_program() && std::ranges::any_of(kFiles, file_exists);
}

std::shared_ptr<plan::Backend> make_backend(int index, const plan::BackendOptions& options) {
  return std::make_shared<Backend>(Gpu::open(index), options);
}

void hand_over(const Tensor& tensor, uintptr_t stream) {
  Pool::hand_over(tensor, reinterpret_cast<Stream>(stream));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace conrod::cuda
