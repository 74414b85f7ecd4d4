#include "tools/precision/guided.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/report.h"
#include "engine/backends.h"
#include "engine/pins.h"
#include "engine/quantise.h"
#include "tools/precision/calibrate.h"
#include "tools/precision/search.h"
#include "tools/precision/sensitivity.h"
#include "tools/verify/non_finite.h"
#include "tools/verify/tolerance.h"
#include "tools/verify/verify.h"

namespace conrod::tools {
namespace {

using engine::Choices;
using engine::Engine;

class GuidedBuild {
 public:
  GuidedBuild(std::shared_ptr<const onnx::Model> model, Choices choices,
              engine::Placement placement, const Guidance& guidance)
      : model_(lower::analyse(std::move(model))),
        choices_(std::move(choices)),
        placement_(std::move(placement)),
        guidance_(guidance) {
    // Slips show before any slow work, and the device is chosen once.
    engine::pinned_nodes(model_.model(), choices_);
    const auto backend = backend_for(choices_.precision);
    engine::note_if_wider(choices_.precision, *backend);
    placement_.device = to_string(backend->device());
  }

  Engine run() && {
    const bool best = choices_.precision == "best";
    if (best || choices_.precision == "int8") calibrate_once();
    if (choices_.precision == "int8" && !has_int8()) {
      note("no layer of the model gains from int8, so the engine runs in fp32");
      choices_ = {.shapes = choices_.shapes, .search = choices_.search};
    }
    if (choices_.precision == "int8" && !guidance_.tolerance) {
      pin_sensitive_layers();
      Engine calibrated(engine::import_again(model_.analysis().model), choices_, placement_);
      note_error_of(calibrated);
      return calibrated;
    }

    const double usual = usual_tolerance(best ? "fp16" : choices_.precision, model_);
    Trials trials(model_, guidance_.samples, placement_, guidance_.tolerance.value_or(usual));
    if (best) return fastest(trials);
    if (const auto found = within(trials, choices_.precision)) return trials.build(*found);
    Engine wide = in_fp32(trials);
    if (is_offered(choices_.precision)) {
      note(fmt::format("no engine in {} is within {}, so this one runs in fp32", choices_.precision,
                       trials.tolerance()));
    }
    return wide;
  }

 private:
  std::shared_ptr<plan::Backend> backend_for(const std::string& precision) const {
    return engine::make_backend(precision, placement_, std::make_shared<Cache>(), choices_.search);
  }

  bool has_int8() const {
    return !choices_.ranges.empty() ||
           (choices_.precision == "int8" && engine::is_quantised(model_.model()));
  }

  /// Whether it would give another engine than fp32 does.
  bool is_offered(const std::string& precision) const {
    if (precision == "int8") return has_int8();
    return backend_for(precision)->precision() != plan::Precision::Fp32;
  }

  /// A model that came quantised has made its own choices.
  void calibrate_once() {
    if (engine::is_quantised(model_.model())) {
      if (guidance_.calibration) note("the model is quantised already, so it is not calibrated");
      return;
    }
    Calibrated calibrated = calibrate(model_, guidance_.samples,
                                      guidance_.calibration.value_or(Calibration::Percentile));
    choices_.ranges.merge(calibrated.ranges);
    choices_.means.merge(calibrated.means);
    sensitive_ = over_sensitive_layers(model_, settled_on("int8", 0), calibrated);
    noise_ = std::move(calibrated.noise);
    first_outputs_ = std::move(calibrated.outputs);
  }

  /// Nothing holds this engine to a tolerance, so the user must hear what it is worth.
  void note_error_of(const Engine& engine) const {
    const Ranking ranking = ranking_of(model_.graph());
    double largest = 0;
    std::string worst;
    size_t sample = 0;
    guidance_.samples.for_each(
        "measuring the error", [&](const std::string& name, const Data& inputs) {
          const Data expected =
              sample < first_outputs_.size() ? first_outputs_[sample] : model_.run(inputs);
          ++sample;
          const double error =
              std::ranges::any_of(expected, &NonFinite::is_spoilt, non_finite_in)
                  ? INFINITY
                  : largest_error(compare_outputs(engine.run(inputs), expected, ranking));
          if (error > largest) worst = name;
          largest = std::max(largest, error);
        });
    const double usual = usual_tolerance(engine, model_);
    if (largest <= usual) {
      note(fmt::format("in int8 the error on the samples is {:.2g}", largest));
      return;
    }
    note(fmt::format(
        "this engine is NOT accurate: in int8 the error on {} is {:.2g}, and verify allows {}\n"
        "  give a tolerance to keep the layers at fault in floating point, or verify to see where",
        worst, largest, usual));
  }

  /// The user's own pins come later, and may undo some.
  void pin_sensitive_layers() {
    const std::string floats = to_string(backend_for("int8")->precision());
    for (engine::Pin& pin : sensitive_) pin.precision = floats;
    choices_.pins.insert(choices_.pins.begin(), sensitive_.begin(), sensitive_.end());
    const auto pinned = engine::pinned_nodes(model_.model(), choices_);
    std::erase_if(choices_.pins, [&](const engine::Pin& pin) {
      return !pin.reason.empty() && !pinned.contains(pin.pattern);
    });
  }

  Choices settled_on(const std::string& precision, double tolerance) const {
    Choices choices = choices_;
    choices.measured = {precision, tolerance};
    if (precision == "int8") return choices;
    choices.ranges.clear();
    choices.means.clear();
    return choices;
  }

  std::vector<engine::Pin> noisiest_layers() const {
    const std::vector<onnx::Node>& nodes = model_.model().graph.nodes;
    const auto noise_of = [&](int layer) {
      const auto found = noise_.find(nodes[layer].inputs[0]);
      return found != noise_.end() ? found->second : 0;
    };
    std::vector<int> layers = engine::quantised_layers(model_.analysis(), choices_);
    std::ranges::stable_sort(layers, std::greater<>(), noise_of);
    std::vector<engine::Pin> suspects = sensitive_;
    for (const int layer : layers) {
      const std::string label = engine::label_of(engine::source_of(nodes, layer));
      if (std::ranges::count(sensitive_, label, &engine::Pin::pattern) > 0) continue;
      suspects.push_back(
          {label, "fp32",
           fmt::format("lost precision: int8 rounds its input by {:.2g}", noise_of(layer))});
    }
    return suspects;
  }

  std::optional<Choices> within(Trials& trials, const std::string& precision) const {
    if (!is_offered(precision)) return std::nullopt;
    const bool int8 = precision == "int8";
    const std::optional<Choices> found =
        pin_until_within(trials, settled_on(precision, trials.tolerance()),
                         int8 ? noisiest_layers() : std::vector<engine::Pin>());
    const bool all_pinned = found && !found->ranges.empty() &&
                            engine::quantised_layers(model_.analysis(), *found).empty();
    return all_pinned ? std::nullopt : found;
  }

  Engine in_fp32(Trials& trials) const {
    Choices choices = settled_on("fp32", trials.tolerance());
    const double error = trials.error_of(trials.build(choices));
    CONROD_CHECK(error <= trials.tolerance(),
                 "even in fp32 the engine is off by {:.2g}, and the tolerance is {}\n"
                 "  verify the model on these samples to see where, or allow a larger tolerance",
                 error, trials.tolerance());
    choices.measured->error = error;
    return trials.build(std::move(choices));
  }

  Engine fastest(Trials& trials) const {
    // A narrower precision must win by more than timings vary.
    constexpr double kMargin = 0.97;
    Engine winner = in_fp32(trials);
    double least = trials.seconds_of(winner);
    for (const std::string precision : {"fp16", "bf16", "int8"}) {
      const std::optional<Choices> found = within(trials, precision);
      if (!found) continue;
      Engine rival = trials.build(*found);
      const double seconds = trials.seconds_of(rival);
      trace(fmt::format("{} takes {:.3g} s, against {:.3g} s", precision, seconds, least));
      if (seconds >= least * kMargin) continue;
      winner = std::move(rival);
      least = seconds;
    }
    return winner;
  }

  const AsWritten model_;
  Choices choices_;
  engine::Placement placement_;
  const Guidance& guidance_;
  std::map<std::string, double> noise_;
  std::vector<engine::Pin> sensitive_;
  std::vector<Data> first_outputs_;
};

}  // namespace

Engine build_engine(engine::Imported imported, Choices choices, const engine::Placement& placement,
                    const Guidance& guidance) {
  if (guidance.tolerance) check_tolerance(*guidance.tolerance);
  CONROD_CHECK(
      !guidance.tolerance || !guidance.samples.empty(),
      "a tolerance needs samples to measure the error on\n  give some like the real inputs");
  if (guidance.calibration) {
    CONROD_CHECK(choices.precision == "int8" || choices.precision == "best",
                 "a calibration is for int8, and the precision is {}\n"
                 "  choose int8 or best, or leave the calibration out",
                 printable(choices.precision));
    CONROD_CHECK(!guidance.samples.empty(),
                 "a calibration needs samples to find ranges on\n  give some like the real inputs");
  }
  if (guidance.samples.empty()) return {std::move(imported), std::move(choices), placement};
  imported.graph = ir::Graph();
  return GuidedBuild(imported.model, std::move(choices), placement, guidance).run();
}

std::string account_of(const Engine& engine) {
  std::vector<std::string> lines;
  if (const std::optional<engine::Measured>& measured = engine.choices().measured) {
    lines.push_back(fmt::format("in {} the error on the samples is {:.2g}, within {}",
                                measured->precision, measured->error, measured->tolerance));
  }
  std::vector<engine::Pin> chosen = engine.choices().pins;
  std::erase_if(chosen, [](const engine::Pin& pin) { return pin.reason.empty(); });
  if (!chosen.empty())
    lines.push_back(fmt::format("{} node{} kept in fp32:", chosen.size(),
                                chosen.size() == 1 ? " is" : "s are"));
  for (const engine::Pin& pin : chosen)
    lines.push_back(fmt::format("  {}  {}", in_quotes(pin.pattern), printable(pin.reason)));
  return join(lines, "\n");
}

}  // namespace conrod::tools
