#include "tools/report/ceilings.h"

#include <algorithm>
#include <random>

#include "base/report.h"
#include "base/system.h"
#include "ir/builder.h"
#include "reference/evaluate.h"

namespace conrod::tools {
namespace {

constexpr int kRounds = 4;

plan::Executable plan_for(plan::Backend& backend, ir::Graph graph) {
  const std::shared_ptr<plan::Backend> borrowed(std::shared_ptr<void>(), &backend);
  return {borrowed, std::move(graph), {}, [](ir::Graph&) {}};
}

/// Not zeros, on which a GPU draws less power and so runs faster.
Tensor noise(const plan::Backend& backend, float bound) {
  const int64_t side = backend.device().is_cpu() ? 768 : 4096;
  const Tensor tensor(DType::Float32, {side, side});
  std::minstd_rand random(static_cast<uint32_t>(side));
  std::uniform_real_distribution<float> values(-bound, bound);
  std::ranges::generate(tensor.values<float>(), [&] { return values(random); });
  return tensor;
}

double best_rate(plan::Backend& backend, ir::Graph graph, const Tensor& input) {
  const plan::Executable products = plan_for(backend, std::move(graph));
  const Data inputs = {products.to_device(input)};
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (const plan::StepReport& step : products.profile(inputs)) {
      if (step.seconds > 0) best = std::max(best, step.cost.operations / step.seconds);
    }
  }
  return best;
}

/// Of three products in a row, the middle one both reads and writes the narrow type.
double peak_operations(plan::Backend& backend) {
  const Tensor matrix = noise(backend, 0.04F);
  ir::Graph graph;
  ir::Builder builder(graph);
  ir::Value value = builder.input(ir::Type::of(matrix));
  for (int i = 0; i < 3; ++i) value = builder.matmul(value, builder.constant(matrix));
  graph.outputs = {value};
  return best_rate(backend, std::move(graph), matrix);
}

/// The sum after it keeps the product's result in the arena, where no page is fresh.
double peak_int8_operations(plan::Backend& backend) {
  const Tensor weights = reference::convert(noise(backend, 127), DType::Int8);
  const Tensor input = reference::convert(weights, DType::UInt8);
  ir::Graph graph;
  ir::Builder builder(graph);
  const ir::Value sums =
      builder.matmul(builder.input(ir::Type::of(input)), builder.constant(weights));
  graph.outputs = {
      builder.reduce(ir::op::Reduce::Kind::Sum, builder.cast(sums, DType::Float32), {1})};
  return best_rate(backend, std::move(graph), input);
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

Ceilings measure_ceilings(const engine::Engine& engine,
                          const std::vector<plan::StepReport>& profile) {
  progress("measuring the device", 0, 0);
  plan::Backend& backend = engine.executable().backend();
  const bool has_int8 = std::ranges::any_of(profile, [](const plan::StepReport& step) {
    return step.precision == "int8" &&
           (step.work.starts_with("Conv") || step.work.starts_with("MatMul")) &&
           step.tactic != "host";
  });
  return {peak_operations(backend),
          has_int8 ? std::optional(peak_int8_operations(backend)) : std::nullopt,
          peak_bandwidth(backend)};
}

}  // namespace conrod::tools
