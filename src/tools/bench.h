#pragma once

#include <optional>
#include <vector>

#include "engine/engine.h"

namespace conrod::tools {

struct Benchmark {
  Data inputs;
  /// The seconds that each run took, from the fastest to the slowest.
  std::vector<double> latencies;
  /// The leading axis of the first input.
  int64_t samples_per_run = 1;
  int64_t peak_host_bytes = 0;
  std::optional<int64_t> peak_device_bytes;
  std::optional<std::vector<plan::StepReport>> profile;

  double mean() const;
  /// The latency that `percent` of the runs did not exceed.
  double percentile(int percent) const;
  double runs_per_second() const { return 1 / mean(); }
  double samples_per_second() const { return static_cast<double>(samples_per_run) / mean(); }
};

/// Warms up, and then times one run after another for about `seconds`, waiting for each. Inputs and
/// outputs stay on the engine's device.
Benchmark benchmark(const engine::Engine& engine, const Data& inputs, double seconds, bool profile);

}  // namespace conrod::tools
