#include "tools/precision/trials.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/system.h"
#include "tools/verify/non_finite.h"

namespace conrod::tools {

Trials::Trials(const AsWritten& model, const SampleSet& samples, engine::Placement placement,
               double tolerance)
    : model_(model),
      samples_(samples),
      placement_(std::move(placement)),
      tolerance_(tolerance),
      ranking_(ranking_of(model.graph())) {
  samples.for_each("running the model as written", [&](const std::string& name,
                                                       const Data& inputs) {
    if (expected_.empty()) hard_inputs_ = first_inputs_ = inputs;
    const Data& outputs = expected_.emplace_back(model.run(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const NonFinite found = non_finite_in(outputs[i]);
      CONROD_CHECK(!found.is_spoilt(),
                   "on {} the model as written gives {} in output {}, so no error can be measured\n"
                   "  verify it on that sample to see where, or leave the sample out",
                   name, found.nans > 0 ? "NaN" : "only infinities",
                   in_quotes(model.model().graph.outputs.at(i).name));
    }
  });
}

engine::Engine Trials::build(engine::Choices choices) const {
  return {engine::import_again(model_.analysis().model), std::move(choices), placement_};
}

double Trials::error_on(const engine::Engine& engine, const Data& inputs, size_t sample) const {
  return largest_error(compare_outputs(engine.run(inputs), expected_.at(sample), ranking_));
}

double Trials::error_of(const engine::Engine& engine) {
  double largest = error_on(engine, hard_inputs_, hard_sample_);
  if (largest > tolerance_) return largest;
  size_t next = 0;
  samples_.for_each("measuring the error", [&](const std::string&, const Data& inputs) {
    const size_t sample = next++;
    if (largest > tolerance_ || sample == hard_sample_) return;
    largest = std::max(largest, error_on(engine, inputs, sample));
    if (largest <= tolerance_) return;
    hard_inputs_ = inputs;
    hard_sample_ = sample;
  });
  return largest;
}

double Trials::seconds_of(const engine::Engine& engine) const {
  // A GPU reaches its speed at the third run.
  constexpr int kFewestRuns = 4;
  constexpr int kMostRuns = 100;
  constexpr double kBudget = 0.5;
  Data inputs = first_inputs_;
  for (Datum& input : inputs) {
    if (auto* tensor = std::get_if<Tensor>(&input))
      *tensor = engine.executable().to_device(*tensor);
  }
  double best = INFINITY;
  const double deadline = now() + kBudget;
  for (int run = 0; run < kFewestRuns || (run < kMostRuns && now() < deadline); ++run) {
    const double start = now();
    engine.run(inputs, {.outputs_on_device = true});
    best = std::min(best, now() - start);
  }
  return best;
}

}  // namespace conrod::tools
