// Which of our kernels and NVIDIA's are offered for a convolution or a matrix product.
#include "base/report.h"
#include "base/text.h"
#include "cuda/chain.h"
#include "cuda/cublas.h"
#include "cuda/cudnn.h"
#include "cuda/generated.h"
#include "cuda/tactics.h"
#include "plan/strides.h"

namespace conrod::cuda {
namespace {

plan::Tactic plain_matmul_tactic(const Request& request) {
  const auto make = [request] {
    plan::Group group = request.group;
    const ir::Dims& shape = request.group.output().shape;
    const int rank = static_cast<int>(shape.size());
    const Indexing indexing = {plan::row_major(rank - 2), {rank - 2}, {rank - 1}};
    Chain chain(request.toolbox, group);
    for (int i = 0; i < 2; ++i) {
      Wire& wire = chain.inputs[i];
      plan::Operand& operand = wire.operand;
      if (operand.constant)
        wire = chain.copy(wire, request.toolbox.stored(operand.dtype),
                          plan::row_major(operand.rank()));
      ir::Dims whole(shape.begin(), shape.end() - 2);
      whole.insert(whole.end(), operand.shape.end() - 2, operand.shape.end());
      operand.strides = plan::broadcast_strides(operand.shape, operand.strides, whole);
      operand.shape = whole;
    }
    group = chain.rewired(group);
    const int width = width_for(DType::Float32, shape.back());
    Source source("matmul.cu", group, indexing, width);
    source.input("A", 0, group.inputs[0], indexing, 1)
        .input("B", 1, group.inputs[1], indexing, width);
    source.size("BATCH", extent(shape, indexing[0]))
        .size("ROWS", shape[rank - 2])
        .size("COLUMNS", shape.back());
    source.size("DEPTH", group.inputs[0].shape.back());
    chain.add(generate(request.toolbox, source, Grid::covering(ir::product(shape) / width)),
              chain.inputs, {chain.output});
    return std::move(chain).seal();
  };
  return {"plain", make};
}

/// Refuses the sizes at which another kernel needs too much scratch memory.
class Capped final : public plan::Kernel {
 public:
  Capped(std::unique_ptr<plan::Kernel> kernel, Toolbox& toolbox)
      : kernel_(std::move(kernel)), toolbox_(toolbox) {}

  bool holds(int input) const override { return kernel_->holds(input); }
  void keep() const override { kernel_->keep(); }
  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding,
                                     plan::Queue& queue) const override {
    std::unique_ptr<plan::Launch> launch = kernel_->bind(binding, queue);
    const int64_t needed = launch->workspace_bytes();
    if (needed <= toolbox_.search.workspace) return launch;
    if (!toolbox_.has_noted_cap.exchange(true)) {
      note(
          fmt::format("the workspace cap rules out a tactic that needs {}\n"
                      "  with a larger cap the engine may be many times faster",
                      human_bytes(needed)));
    }
    fail("it needs a workspace of {}", human_bytes(needed));
  }

 private:
  std::unique_ptr<plan::Kernel> kernel_;
  Toolbox& toolbox_;
};

/// How many of a library's plans to try.
int library_plans(const Request& request, bool has_own) {
  if (!request.is_timed()) return 1;
  // On Hopper a library seldom beats our kernel.
  const int usual = has_own && request.toolbox.gpu.is_hopper() ? 1 : 4;
  return request.is_thorough() ? 3 * usual : usual;
}

/// Our kernel first, then the library's, then the plain one.
Tactics gather_offers(const Request& request, FunctionRef<Tactics(int count)> from_library,
                      const plan::Tactic& plain) {
  if (ir::product(request.group.inputs[0].shape) == 0) return {plain};
  const bool is_capped = request.toolbox.search.workspace.has_value();
  Tactics tactics = tensor_core_tactics(request);
  if (!request.is_timed() && !tactics.empty() && !is_capped) return tactics;
  for (plan::Tactic& tactic : from_library(library_plans(request, !tactics.empty())))
    tactics.push_back(std::move(tactic));
  if (is_capped) {
    for (plan::Tactic& tactic : tactics) {
      tactic.make = [make = tactic.make, request] {
        return std::make_unique<Capped>(make(), request.toolbox);
      };
    }
  }
  tactics.push_back(plain);
  if (request.is_timed()) return tactics;
  return {first_that_binds(tactics)};
}

}  // namespace

Tactics conv_tactics(const Request& request) {
  if (is_depthwise(*request.group.anchored<ir::op::Conv>(), request.group.inputs[1].shape))
    return window_tactics(request);
  return gather_offers(
      request, [&](int count) { return cudnn_tactics(request, count); },
      plain_conv_tactic(request));
}

Tactics matmul_tactics(const Request& request) {
  return gather_offers(
      request, [&](int count) { return cublas_tactics(request, count); },
      plain_matmul_tactic(request));
}

}  // namespace conrod::cuda
