#include "tools/precision/sensitivity.h"

#include <algorithm>
#include <cmath>

#include "base/report.h"
#include "engine/pins.h"
#include "engine/quantise.h"
#include "tools/verify/agreement.h"

namespace conrod::tools {
namespace {

constexpr double kHarmlessError = 0.05;
constexpr double kLeastShare = 0.03;
/// So the layers that stay wide have at most a fifth of the work.
constexpr double kErrorPerWork = 5;

/// Squared errors of separate layers roughly add up.
class Sensitivity {
 public:
  Sensitivity(const AsWritten& model, const engine::Choices& int8, const Calibrated& calibrated)
      : model_(model),
        int8_(int8),
        calibrated_(calibrated),
        ranking_(ranking_of(model.graph())),
        layers_(engine::quantised_layers(model.analysis(), int8)) {
    std::erase_if(layers_, [&](int layer) { return !calibrated.work.contains(layer); });
  }

  std::vector<engine::Pin> run() && {
    if (layers_.size() < 2) return {};
    whole_ = squared_error_of(layers_);
    if (whole_ <= kHarmlessError * kHarmlessError) return {};
    search(layers_, whole_);
    std::vector<engine::Pin> pins;
    for (const auto& [share, layer] : found_) {
      pins.push_back(
          {label_of(layer), "fp32",
           fmt::format(
               "lost precision: alone in int8 it gives an error of {:.2g}, for {:.1f}% of the work",
               std::sqrt(share * whole_), 100 * share_of_work(layer))});
    }
    return pins;
  }

 private:
  std::string label_of(int layer) const {
    return engine::label_of(engine::source_of(model_.model().graph.nodes, layer));
  }

  double share_of_work(int layer) const {
    double all = 0;
    for (const auto& [other, work] : calibrated_.work) all += work;
    return calibrated_.work.at(layer) / all;
  }

  double squared_error_of(std::span<const int> layers) {
    progress("finding sensitive layers", builds_++, 0);
    engine::Choices choices = {
        .precision = "int8", .pins = {{"*"}}, .ranges = int8_.ranges, .means = int8_.means};
    for (const int layer : layers) choices.pins.push_back({label_of(layer), "int8"});
    const engine::Engine engine(engine::import_again(model_.analysis().model), choices, {"cpu"});
    double sum = 0;
    for (const auto& [inputs, expected] : calibrated_.runs) {
      // An output that is of no use counts no more for being infinitely far off.
      sum += std::pow(
          std::min(1.0, largest_error(compare_outputs(engine.run(inputs), expected, ranking_))), 2);
    }
    return sum / static_cast<double>(calibrated_.runs.size());
  }

  bool may_hold_one(std::span<const int> layers, double squared_error) const {
    const double share = squared_error / whole_;
    return share >= kLeastShare && std::ranges::any_of(layers, [&](int layer) {
             return share >= kErrorPerWork * share_of_work(layer);
           });
  }

  void search(std::span<const int> layers, double squared_error) {
    constexpr int kMostBuilds = 48;
    if (!may_hold_one(layers, squared_error)) return;
    if (layers.size() == 1) {
      found_.emplace(squared_error / whole_, layers[0]);
      return;
    }
    if (builds_ >= kMostBuilds) return;
    std::multimap<double, std::span<const int>, std::greater<>> halves;
    for (const auto half : {layers.first(layers.size() / 2), layers.subspan(layers.size() / 2)})
      halves.emplace(squared_error_of(half), half);
    for (const auto& [error, half] : halves) search(half, error);
  }

  const AsWritten& model_;
  const engine::Choices& int8_;
  const Calibrated& calibrated_;
  Ranking ranking_;
  std::vector<int> layers_;
  double whole_ = 0;
  int builds_ = 0;
  std::multimap<double, int, std::greater<>> found_;
};

}  // namespace

std::vector<engine::Pin> over_sensitive_layers(const AsWritten& model, const engine::Choices& int8,
                                               const Calibrated& calibrated) {
  return Sensitivity(model, int8, calibrated).run();
}

}  // namespace conrod::tools
