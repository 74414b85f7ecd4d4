#include "tools/bench.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/report.h"
#include "base/system.h"

namespace conrod::tools {
namespace {

Data on_device(const engine::Engine& engine, Data inputs) {
  if (engine.backend().device().is_cpu()) return inputs;
  for (Datum& input : inputs) {
    auto* tensor = std::get_if<Tensor>(&input);
    if (tensor != nullptr && tensor->dtype() != DType::String) {
      *tensor = engine.executable().to_device(*tensor);
    }
  }
  return inputs;
}

int64_t batch_of(const Data& inputs) {
  for (const Datum& input : inputs) {
    const auto* tensor = std::get_if<Tensor>(&input);
    if (tensor != nullptr && tensor->rank() > 0) return tensor->shape().front();
  }
  return 1;
}

std::vector<double> time_runs(const engine::Engine& engine, const Data& inputs,
                              std::string_view stage, double seconds, size_t fewest) {
  constexpr size_t kMost = 100'000;
  const plan::RunOptions options = {.outputs_on_device = true};
  std::vector<double> latencies;
  const double start = now();
  while (latencies.size() < fewest || (now() - start < seconds && latencies.size() < kMost)) {
    progress(stage, static_cast<int64_t>(100 * std::min(1.0, (now() - start) / seconds)), 100);
    const double before = now();
    engine.run(inputs, options);
    latencies.push_back(now() - before);
  }
  return latencies;
}

/// One profile alone shows every interruption as a slow kernel.
std::vector<plan::StepReport> median_profile(const engine::Engine& engine, const Data& inputs,
                                             double seconds) {
  constexpr int kMostRounds = 15;
  const double deadline = now() + seconds;
  std::vector<plan::StepReport> steps = engine.executable().profile(inputs);
  std::vector<std::vector<double>> times;
  for (const plan::StepReport& step : steps) times.push_back({step.seconds});
  for (int round = 1; round < kMostRounds && now() < deadline; ++round) {
    check_interrupt();
    const std::vector<plan::StepReport> again = engine.executable().profile(inputs);
    // Random numbers may send a run another way.
    const auto work = &plan::StepReport::work;
    if (!std::ranges::equal(steps, again, {}, work, work)) continue;
    for (size_t i = 0; i < again.size(); ++i) times[i].push_back(again[i].seconds);
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    std::ranges::sort(times[i]);
    steps[i].seconds = times[i][(times[i].size() - 1) / 2];
  }
  return steps;
}

}  // namespace

double Benchmark::mean() const {
  return std::accumulate(latencies.begin(), latencies.end(), 0.0) /
         static_cast<double>(latencies.size());
}

double Benchmark::percentile(int percent) const {
  return latencies.at(std::max<int64_t>(ceil_div(std::ssize(latencies) * percent, 100), 1) - 1);
}

Benchmark benchmark(const engine::Engine& engine, const Data& inputs, double seconds,
                    bool profile) {
  Benchmark result = {.inputs = inputs, .samples_per_run = batch_of(inputs)};
  const Data resident = on_device(engine, inputs);
  time_runs(engine, resident, "warming up", seconds / 10, 1);
  result.latencies = time_runs(engine, resident, "timing", seconds, 3);
  std::ranges::sort(result.latencies);
  result.peak_host_bytes = peak_resident_bytes();
  result.peak_device_bytes = engine.backend().peak_device_bytes();
  if (profile) result.profile = median_profile(engine, resident, seconds / 2);
  return result;
}

}  // namespace conrod::tools
