#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/precision/histogram.h"
#include "tools/sample_set.h"
#include "tools/verify/as_written.h"

namespace conrod::tools {

struct Calibrated {
  /// For each tensor that int8 may store as levels.
  engine::Ranges ranges;
  /// The relative error that each range gives its tensor.
  std::map<std::string, double> noise;
  engine::Means means;
  /// The multiplications of each layer, by its index among the nodes.
  std::map<int, double> work;
  /// A few samples, drawn evenly from all, each with the model's outputs.
  std::vector<std::pair<Data, Data>> runs;
  /// The model's outputs for the first samples, as many as are cheap to keep.
  std::vector<Data> outputs;
};

/// Runs the model as written, so the results are the same on every device.
Calibrated calibrate(const AsWritten& model, const SampleSet& samples, Calibration method);

}  // namespace conrod::tools
