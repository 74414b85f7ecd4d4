// Building a model in one way after another, and holding each engine to a tolerance.
#pragma once

#include <optional>
#include <vector>

#include "engine/engine.h"
#include "tools/sample_set.h"
#include "tools/verify/agreement.h"
#include "tools/verify/as_written.h"

namespace conrod::tools {

class Trials {
 public:
  /// Fails if the model gives NaN on a sample, since any engine could match that.
  Trials(const AsWritten& model, const SampleSet& samples, engine::Placement placement,
         double tolerance);

  double tolerance() const { return tolerance_; }
  engine::Engine build(engine::Choices choices) const;

  /// The largest error on any sample, or the first that is beyond the tolerance.
  double error_of(const engine::Engine& engine);
  /// The inputs on which an engine last failed, or else the first.
  const Data& hard_inputs() const { return hard_inputs_; }
  /// The time of one run.
  double seconds_of(const engine::Engine& engine) const;

 private:
  double error_on(const engine::Engine& engine, const Data& inputs, size_t sample) const;

  const AsWritten& model_;
  const SampleSet& samples_;
  engine::Placement placement_;
  double tolerance_;
  Ranking ranking_;
  std::vector<Data> expected_;
  Data first_inputs_;
  Data hard_inputs_;
  size_t hard_sample_ = 0;
};

}  // namespace conrod::tools
