#include "cuda/cudnn.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "cuda/chain.h"
#include "cuda/cudnn_api.h"
#include "cuda/formula.h"
#include "cuda/queue.h"
#include "cuda/volume.h"

namespace conrod::cuda {
namespace {

using cudnn::Descriptor;
using cudnn::Field;
using cudnn::Kind;
using cudnn::Type;
using plan::Operand;
namespace op = ir::op;

constexpr int kFloat = 0;

/// The ids of tensors. The first five are also the order of a launch's addresses.
enum Id : int64_t { kInput, kWeights, kOutput, kResidual, kBias, kFirstVirtual };

/// relu(conv(x, weights) + residual + bias), over volumes.
struct Convolution {
  op::Conv conv;
  Operand x;
  Operand weights;
  Operand output;
  bool fused = false;
  bool has_residual = false;
  bool relu = false;
  bool exact = false;
  int64_t most_workspace = 0;
};

/// cuDNN never frees some 80 kB of each handle, so handles pass from one queue to the next. They
/// are kept by their context's id, since a new context may take the address of one that is gone.
std::shared_ptr<void> borrow_handle(const Gpu& gpu) {
  struct Spares {
    std::mutex mutex;
    std::multimap<uint64_t, void*> by_context;
  };
  static auto& spares = *new Spares;  // engines may outlive static destructors

  uint64_t context = 0;
  driver().context_id(gpu.context, &context);
  void* handle = nullptr;
  if (const std::lock_guard lock(spares.mutex); spares.by_context.contains(context)) {
    handle = spares.by_context.extract(context).mapped();
  }
  if (handle == nullptr) cudnn::find_api()->create_handle(&handle);
  return {handle, [context](void* owned) {
            cudnn::find_api()->set_stream.status(owned, nullptr);  // the queue's is about to go
            const std::lock_guard lock(spares.mutex);
            spares.by_context.emplace(context, owned);
          }};
}

void* handle_of(Queue& queue) {
  return queue.handle("cudnn", [&] { return borrow_handle(queue.gpu()); });
}

class GraphMaker {
 public:
  GraphMaker(const Convolution& problem, const ir::Binding& binding)
      : problem_(problem), binding_(binding) {
    const ir::Window& window = problem.conv.window;
    flat_ = problem.x.shape[2] == 1 && problem.output.shape[2] == 1 && window.size[0] == 1 &&
            window.pad_before[0] == 0;
  }

  Descriptor make(void* handle) {
    constexpr int kAdd = 0;
    constexpr int kRelu = 100;
    const Convolution& p = problem_;
    const auto result = [&](bool last) {
      return tensor(p.output, last ? kOutput : next_virtual_++);
    };
    Descriptor current = result(!p.fused);
    std::vector operations = {forward(current)};
    const auto pointwise = [&](int mode, bool last) {
      Descriptor function(Kind::Pointwise);
      function.set(Field::PointwiseMode, Type::PointwiseMode, mode)
          .set(Field::PointwisePrecision, Type::DataType, kFloat);
      Descriptor operation(Kind::PointwiseOperation);
      operation.set(Field::PointwiseFunction, {function.finalise()})
          .set(Field::PointwiseFirst, {current});
      current = result(last);
      return operation.set(Field::PointwiseOutput, {current});
    };
    if (p.fused) {
      // The precompiled kernels always take a residual, and leave it unread if its scale is 0.
      operations.push_back(
          pointwise(kAdd, false)
              .set(Field::PointwiseSecond, {tensor(p.output, kResidual)})
              .set(Field::PointwiseSecondScale, Type::Float, p.has_residual ? 1.0F : 0.0F)
              .finalise());
      const Operand bias{
          p.output.dtype, {1, p.output.shape[1], 1, 1, 1}, {0, 1, 0, 0, 0}, kAlignment};
      operations.push_back(
          pointwise(kAdd, !p.relu).set(Field::PointwiseSecond, {tensor(bias, kBias)}).finalise());
      if (p.relu) operations.push_back(pointwise(kRelu, true).finalise());
    }
    return Descriptor(Kind::Graph)
        .set(Field::GraphOperations, operations)
        .set(Field::GraphHandle, Type::Handle, handle)
        .finalise();
  }

 private:
  /// Without the depth axis, if that does nothing.
  Shape trimmed(Shape values, int depth_axis) const {
    if (flat_) values.erase(values.begin() + depth_axis);
    return values;
  }

  Descriptor tensor(const Operand& operand, int64_t id) const {
    const Shape sizes = ir::evaluate(operand.shape, binding_);
    // cuDNN tells layouts by their strides, those of axes of size 1 too.
    Shape strides(sizes.size(), 1);
    int64_t stride = operand.pixel_pitch().value().evaluate(binding_);
    for (const int axis : {4, 3, 2, 0}) stride = (strides[axis] = stride) * sizes[axis];
    const int stored = operand.dtype == DType::Float16    ? 2
                       : operand.dtype == DType::BFloat16 ? 9
                                                          : kFloat;
    return Descriptor(Kind::Tensor)
        .set(Field::TensorType, Type::DataType, id >= kFirstVirtual ? kFloat : stored)
        .set(Field::TensorSizes, Type::Int64, trimmed(sizes, 2))
        .set(Field::TensorStrides, Type::Int64, trimmed(strides, 2))
        .set(Field::TensorId, Type::Int64, id)
        .set(Field::TensorAlignment, Type::Int64, std::min<int64_t>(operand.alignment, 16))
        .set(Field::TensorIsVirtual, Type::Boolean, id >= kFirstVirtual)
        .finalise();
  }

  Descriptor forward(const Descriptor& result) const {
    constexpr int kCrossCorrelation = 1;
    const ir::Window& window = problem_.conv.window;
    Descriptor convolution(Kind::Convolution);
    convolution.set(Field::ConvolutionPrecision, Type::DataType, kFloat)
        .set(Field::ConvolutionMode, Type::ConvolutionMode, kCrossCorrelation)
        .set(Field::SpatialAxes, Type::Int64, int64_t{flat_ ? 2 : 3})
        .set(Field::PadsBefore, Type::Int64, trimmed(ir::evaluate(window.pad_before, binding_), 0))
        .set(Field::PadsAfter, Type::Int64, trimmed(ir::evaluate(window.pad_after, binding_), 0))
        .set(Field::Dilations, Type::Int64, trimmed(window.dilation, 0))
        .set(Field::FilterStrides, Type::Int64, trimmed(window.stride, 0));
    return Descriptor(Kind::ConvolutionOperation)
        .set(Field::ForwardInput, {tensor(problem_.x, kInput)})
        .set(Field::ForwardWeights, {tensor(problem_.weights, kWeights)})
        .set(Field::ForwardOutput, {result})
        .set(Field::ForwardConvolution, {convolution.finalise()})
        .set(Field::ForwardAlpha, Type::Float, 1.0F)
        .set(Field::ForwardBeta, Type::Float, 0.0F)
        .finalise();
  }

  const Convolution& problem_;
  const ir::Binding& binding_;
  bool flat_;
  int64_t next_virtual_ = kFirstVirtual;
};

/// Leaves out engines that compile at run time, vary from run to run, or sum in less precision.
bool is_acceptable(const Descriptor& config, bool exact) {
  enum { kTensorCores = 0, kNarrowsInputs = 1, kNarrowSums = 2, kFft = 3, kVaries = 4 };
  constexpr int kCompiles = 0;
  const Descriptor engine = config.parts(Field::ConfigEngine, Kind::Engine, 1).at(0);
  const auto unwanted = [&](int note) { return note == kTensorCores ? exact : note <= kVaries; };
  return std::ranges::none_of(engine.notes(Field::NumericalNotes, Type::NumericalNote), unwanted) &&
         std::ranges::count(engine.notes(Field::BehaviourNotes, Type::BehaviourNote), kCompiles) ==
             0;
}

/// The acceptable plan that comes after `skipped` others.
Descriptor make_plan(const Descriptor& graph, void* handle, const Convolution& problem,
                     int skipped) {
  enum { kQuick = 3, kFallback = 2 };
  constexpr int64_t kMostConfigs = 64;
  for (const int mode : {kQuick, kFallback}) {
    Descriptor heuristics(Kind::Heuristics);
    heuristics.set(Field::HeuristicsGraph, {graph})
        .set(Field::HeuristicsMode, Type::HeuristicsMode, mode);
    if (cudnn::find_api()->finalise.status(heuristics.get()) != 0) continue;
    for (const Descriptor& config :
         heuristics.parts(Field::HeuristicsResults, Kind::EngineConfig, kMostConfigs)) {
      if (!is_acceptable(config, problem.exact)) continue;
      Descriptor plan(Kind::Plan);
      plan.set(Field::PlanHandle, Type::Handle, handle).set(Field::PlanConfig, {config});
      if (cudnn::find_api()->finalise.status(plan.get()) == 0 &&
          plan.number(Field::PlanWorkspace) <= problem.most_workspace && skipped-- == 0) {
        return plan;
      }
    }
  }
  fail("cuDNN has no such plan");
}

class CudnnLaunch final : public plan::Launch {
 public:
  CudnnLaunch(void* handle, Descriptor plan) : handle_(handle), plan_(std::move(plan)) {}

  int64_t workspace_bytes() const override { return plan_.number(Field::PlanWorkspace); }

  void run(const plan::Arguments& arguments, plan::Queue& queue) const override {
    Queue::from(queue).sink().call_library([&](Stream stream) {
      Shape ids = {kInput, kWeights, kOutput, kResidual, kBias};
      ids.resize(arguments.inputs.size());
      Descriptor pack(Kind::VariantPack);
      pack.set(Field::PackIds, Type::Int64, ids)
          .set(Field::PackPointers, Type::Pointer, arguments.inputs);
      pack.set(Field::PackWorkspace, Type::Pointer, arguments.workspace).finalise();
      cudnn::find_api()->set_stream(handle_, stream);
      cudnn::find_api()->execute(handle_, plan_.get(), pack.get());
    });
  }

 private:
  void* handle_;
  Descriptor plan_;
};

class CudnnKernel final : public plan::Kernel {
 public:
  CudnnKernel(Convolution problem, int rank) : problem_(std::move(problem)), rank_(rank) {}

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding,
                                     plan::Queue& queue) const override {
    void* handle = handle_of(Queue::from(queue));
    return std::make_unique<CudnnLaunch>(
        handle, make_plan(GraphMaker(problem_, binding).make(handle), handle, problem_, rank_));
  }

 private:
  Convolution problem_;
  int rank_;
};

/// Pads the input beforehand, since few of cuDNN's kernels can pad unevenly.
void pad_evenly(Chain& chain, const Request& request, op::Conv& conv, DType dtype) {
  ir::Window& window = conv.window;
  op::Pad pad{{0, 0}, {0, 0}};
  ir::Dims shape = chain.inputs[0].operand.shape;
  for (int axis = 0; axis < kVolumeAxes; ++axis) {
    pad.before.push_back(std::exchange(window.pad_before[axis], 0));
    pad.after.push_back(std::exchange(window.pad_after[axis], 0));
    shape[2 + axis] = shape[2 + axis] + pad.before.back() + pad.after.back();
  }
  const Wires reads = {chain.inputs[0],
                       chain.hold_vector(Tensor::zeros(DType::Float32, {1}), dtype)};
  chain.inputs[0] = chain.scratch(dtype, shape, plan::channels_last(5));
  const plan::Group group{pad,
                          {reads[0].operand, reads[1].operand},
                          2,
                          {{{plan::Formula::Step::Kind::Anchor, dtype}}},
                          {chain.inputs[0].operand}};
  chain.add(pad_tactics({request.toolbox, group, request.typical})[0].make(), reads,
            {chain.inputs[0]});
}

/// What is left of the formula, and what cuDNN takes of it.
struct Fusion {
  plan::Group rest;
  std::optional<Tensor> bias;
  std::optional<int> residual;
  bool relu;

  explicit Fusion(plan::Group group)
      : rest(std::move(group)),
        bias(take_bias(rest, {1})),
        residual(take_residual(rest)),
        relu(take_relu(rest)) {}
};

std::unique_ptr<plan::Kernel> make_cudnn(const Request& request, bool fused, int rank) {
  const ir::Axes order = plan::channels_last(5);
  const plan::Group group = as_volume(request.group);
  const DType dtype = request.toolbox.stored(group.inputs[1].dtype);
  op::Conv conv = *group.anchored<op::Conv>();
  Chain chain(request.toolbox, group);
  const Operand& x = group.inputs[0];
  if (conv.window.pad_before != conv.window.pad_after) {
    pad_evenly(chain, request, conv, dtype);
  } else if (x.dtype != dtype || x.external || x.constant || !x.is_dense(order)) {
    chain.inputs[0] = chain.copy(chain.inputs[0], dtype, order);
  }
  chain.inputs[1] = chain.copy(chain.inputs[1], dtype, order);

  const Wire result = fused ? chain.output : chain.scratch(dtype, group.output().shape, order);
  Convolution problem{conv, chain.inputs[0].operand, chain.inputs[1].operand, result.operand,
                      fused};
  problem.exact = dtype == DType::Float32 && request.toolbox.precision == plan::Precision::Fp32;
  problem.most_workspace = request.toolbox.search.workspace.value_or(int64_t{1} << 30);
  Wires addresses = {chain.inputs[0], chain.inputs[1], result};
  if (fused) {
    const Fusion fusion(group);
    problem.has_residual = fusion.residual.has_value();
    problem.relu = fusion.relu;
    addresses.push_back(fusion.residual ? chain.inputs[*fusion.residual] : result);
    addresses.push_back(chain.hold_vector(fusion.bias.value(), dtype));
  }
  chain.add(std::make_unique<CudnnKernel>(problem, rank), addresses, {});
  if (!fused) chain.add_epilogue(group, result);
  return std::move(chain).seal();
}

}  // namespace

int64_t cudnn_version() {
  int64_t version = 0;
  for (int part = 0; part < 3 && cudnn::find_api() != nullptr; ++part) {
    int value = 0;
    if (cudnn::find_api()->property.status(part, &value) != 0) return 0;
    version = version * 100 + value;
  }
  return version;
}

Tactics cudnn_tactics(const Request& request, int count) {
  const DType dtype = request.toolbox.stored(request.group.inputs[1].dtype);
  if (cudnn_version() == 0 || (dtype != DType::Float32 && !is_half(dtype))) return {};
  const Fusion fusion(request.group);
  const Operand& output = request.group.output();
  const bool fuses =
      fusion.bias && is_bare(fusion.rest.formula) && output.dtype == dtype && !output.external;
  Tactics tactics;
  for (const bool fused : {true, false}) {
    for (int rank = 0; rank < (fused == fuses ? count : fused ? 0 : 1); ++rank) {
      tactics.push_back({fmt::format("cudnn {}{}", rank, fused ? " fused" : ""),
                         [=] { return make_cudnn(request, fused, rank); }});
    }
  }
  return tactics;
}

}  // namespace conrod::cuda
