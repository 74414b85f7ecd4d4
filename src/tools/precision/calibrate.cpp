#include "tools/precision/calibrate.h"

#include <set>

#include "engine/quantise.h"

namespace conrod::tools {

Calibrated calibrate(const AsWritten& model, const SampleSet& samples, Calibration method) {
  std::set<std::string> wanted;
  for (const int layer : engine::quantisable_layers(model.analysis()))
    wanted.insert(model.model().graph.nodes[layer].inputs[0]);
  if (wanted.empty()) return {};

  std::map<std::string, Histogram> histograms;
  samples.for_each("calibrating", [&](const std::string&, const Data& inputs) {
    model.run(inputs, [&](const std::string& name, const Tensor& value) {
      if (wanted.contains(name)) histograms[name].add(value.values<float>());
    });
  });
  Calibrated calibrated;
  for (const auto& [name, histogram] : histograms) {
    const engine::Range range = histogram.range(method);
    // A tensor that was always zero says nothing about its range, so its layers stay as they are.
    if (range.low == range.high) continue;
    calibrated.ranges[name] = range;
    calibrated.noise[name] = histogram.noise(range);
  }
  return calibrated;
}

}  // namespace conrod::tools
