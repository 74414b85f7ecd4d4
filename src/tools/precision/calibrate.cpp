#include "tools/precision/calibrate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "engine/quantise.h"

namespace conrod::tools {
namespace {

class ChannelMeans {
 public:
  void add(const Tensor& tensor, int axis) {
    if (tensor.count() == 0) return;
    sums_.resize(tensor.shape()[axis]);
    const int64_t run = dense_strides(tensor.shape())[axis];
    const float* end = tensor.data<float>() + tensor.count();
    for (const float* at = tensor.data<float>(); at < end; count_ += run) {
      for (double& sum : sums_) {
        sum = std::accumulate(at, at + run, sum);
        at += run;
      }
    }
  }

  /// Empty if a NaN or an infinity spoilt one.
  std::vector<float> means() const {
    std::vector<float> means;
    for (const double sum : sums_) {
      if (!std::isfinite(sum)) return {};
      means.push_back(static_cast<float>(sum / static_cast<double>(count_)));
    }
    return means;
  }

 private:
  std::vector<double> sums_;
  int64_t count_ = 0;
};

class Calibrator {
 public:
  explicit Calibrator(const AsWritten& model) : model_(model), nodes_(model.model().graph.nodes) {
    const std::vector<int> layers = engine::quantisable_layers(model.analysis());
    for (const int layer : layers) {
      readers_[nodes_[layer].inputs[0]].push_back(layer);
      makers_[nodes_[layer].outputs[0]] = layer;
    }
    for (const std::string& name : engine::summed_convolutions(model.analysis(), layers))
      readers_.try_emplace(name);
  }

  bool has_layers() const { return !makers_.empty(); }

  void add(const Data& inputs) {
    Data outputs =
        model_.run(inputs, [&](const std::string& name, const Tensor& value) { see(name, value); });
    keep(outputs);
    // Reservoir sampling.
    constexpr size_t kRunsKept = 6;
    const size_t place = seen_ < kRunsKept ? seen_ : random_() % (seen_ + 1);
    result_.runs.resize(std::min(++seen_, kRunsKept));
    if (place < kRunsKept) result_.runs[place] = {inputs, std::move(outputs)};
  }

  Calibrated finish(Calibration method) && {
    for (const auto& [name, histogram] : histograms_) {
      const engine::Range range = histogram.range(method);
      // A tensor that was always zero says nothing about its range, so its layers stay as they are.
      if (range.low == range.high) continue;
      result_.ranges[name] = range;
      result_.noise[name] = histogram.noise(range);
    }
    for (const auto& [layer, channels] : means_)
      result_.means[nodes_[layer].outputs[0]] = channels.means();
    return std::move(result_);
  }

 private:
  void keep(const Data& outputs) {
    constexpr int64_t kMostBytesKept = int64_t{256} << 20;
    for (const Datum& output : outputs) {
      const auto* tensor = std::get_if<Tensor>(&output);
      output_bytes_ += tensor != nullptr ? tensor->byte_size() : kMostBytesKept;
    }
    if (output_bytes_ < kMostBytesKept) result_.outputs.push_back(outputs);
  }

  void see(const std::string& name, const Tensor& value) {
    if (const auto maker = makers_.find(name); maker != makers_.end()) {
      result_.work[maker->second] +=
          static_cast<double>(value.count()) *
          static_cast<double>(engine::depth_of(model_.analysis(), maker->second));
    }
    const auto readers = readers_.find(name);
    if (readers == readers_.end()) return;
    histograms_[name].add(value.values<float>());
    for (const int layer : readers->second)
      means_[layer].add(value, engine::input_channel_axis(nodes_[layer], value.rank()));
  }

  const AsWritten& model_;
  const std::vector<onnx::Node>& nodes_;
  /// The layers, by the names of the tensors that need a range, and by those of their results.
  std::map<std::string, std::vector<int>> readers_;
  std::map<std::string, int> makers_;
  std::map<std::string, Histogram> histograms_;
  std::map<int, ChannelMeans> means_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): builds must repeat
  size_t seen_ = 0;
  int64_t output_bytes_ = 0;
  Calibrated result_;
};

}  // namespace

Calibrated calibrate(const AsWritten& model, const SampleSet& samples, Calibration method) {
  Calibrator calibrator(model);
  if (!calibrator.has_layers()) return {};
  samples.for_each("calibrating",
                   [&](const std::string&, const Data& inputs) { calibrator.add(inputs); });
  return std::move(calibrator).finish(method);
}

}  // namespace conrod::tools
