// Timing an engine as trtexec does: the copy in, the work and the copy out of every run.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace conrod::tools::tensorrt {

/// The first three are minimums.
struct Pace {
  double warm_up_ms = 200;
  /// Less than 0 is for ever.
  double seconds = 3;
  int iterations = 10;
  /// Pauses before the first run, and after each.
  double sleep_ms = 0;
  double idle_ms = 0;
  /// Runs side by side on a GPU.
  int streams = 1;
  bool transfers = true;
};

/// In milliseconds from the start.
struct Span {
  double start = 0;
  double end = 0;

  double length() const { return end - start; }
};

struct Run {
  Span enqueue;
  Span copy_in;
  Span compute;
  Span copy_out;

  double latency() const { return copy_in.length() + compute.length() + copy_out.length(); }
};

struct Trace {
  int64_t warm_ups = 0;
  /// Those after the warm-up.
  std::vector<Run> runs;
};

/// The inputs named in `on_host` are never copied to the GPU.
Trace trace_runs(const engine::Engine& engine, const Data& inputs,
                 const std::set<std::string>& on_host, const Pace& pace);

/// A step of the plan, under the name that TensorRT would give such a layer.
struct Layer {
  std::string name;
  plan::StepReport step;
  /// Its time in each pass of a profile.
  std::vector<double> milliseconds;
};

std::vector<Layer> layers_of(const std::vector<plan::StepReport>& steps);

/// Times each step at least once, and up to `passes` times within about a second.
std::vector<Layer> profile_layers(const engine::Engine& engine, const Data& inputs, int passes);

}  // namespace conrod::tools::tensorrt
