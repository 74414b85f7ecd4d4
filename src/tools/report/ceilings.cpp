#include "tools/report/ceilings.h"

#include <algorithm>
#include <random>

#include "base/report.h"
#include "base/system.h"
#include "ir/builder.h"

namespace conrod::tools {
namespace {

constexpr int kRounds = 4;

plan::Executable plan_for(plan::Backend& backend, ir::Graph graph) {
  const std::shared_ptr<plan::Backend> borrowed(std::shared_ptr<void>(), &backend);
  return {borrowed, std::move(graph), {}, [](ir::Graph&) {}};
}

/// Not zeros, on which a GPU draws less power and so runs faster.
Tensor noise(int64_t side) {
  const Tensor tensor(DType::Float32, {side, side});
  std::minstd_rand random(static_cast<uint32_t>(side));
  std::uniform_real_distribution<float> values(-0.04F, 0.04F);
  std::ranges::generate(tensor.values<float>(), [&] { return values(random); });
  return tensor;
}

/// Of three products in a row, the middle one both reads and writes the narrow type.
double peak_operations(plan::Backend& backend) {
  const Tensor matrix = noise(backend.device().is_cpu() ? 768 : 4096);
  ir::Graph graph;
  ir::Builder builder(graph);
  ir::Value value = builder.input(ir::Type::of(matrix));
  for (int i = 0; i < 3; ++i) value = builder.matmul(value, builder.constant(matrix));
  graph.outputs = {value};

  const plan::Executable products = plan_for(backend, std::move(graph));
  const Data inputs = {products.to_device(matrix)};
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (const plan::StepReport& step : products.profile(inputs)) {
      if (step.seconds > 0) best = std::max(best, step.cost.operations / step.seconds);
    }
  }
  return best;
}

double peak_bandwidth(plan::Backend& backend) {
  const int64_t count = int64_t{backend.device().is_cpu() ? 32 : 64} << 20;
  const Tensor ones(DType::Float32, {count});
  std::ranges::fill(ones.values<float>(), 1.0F);
  ir::Graph graph;
  ir::Builder builder(graph);
  graph.outputs = {builder.map(ir::Fn::Add, builder.input(ir::Type::of(ones)), 1)};

  const plan::Executable pass = plan_for(backend, std::move(graph));
  const Data inputs = {backend.device().is_cpu() ? ones : pass.to_device(ones)};
  const plan::RunOptions options = {.into = {pass.to_device(ones)}};
  double fastest = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    const double start = now();
    pass.run(inputs, options);
    fastest = std::min(fastest, now() - start);
  }
  return 2 * static_cast<double>(ones.byte_size()) / fastest;
}

}  // namespace

Ceilings measure_ceilings(const engine::Engine& engine) {
  progress("measuring the device", 0, 0);
  plan::Backend& backend = engine.executable().backend();
  return {peak_operations(backend), peak_bandwidth(backend)};
}

}  // namespace conrod::tools
