// Finding why an engine is wrong on one sample.
#pragma once

#include "tools/verify/as_written.h"
#include "tools/verify/divergence.h"
#include "tools/verify/shadow.h"
#include "tools/verify/verify.h"

namespace conrod::tools {

/// What is slow to find out is found once, and only if it is asked for.
class Diagnosis {
 public:
  Diagnosis(const engine::Engine& engine, const AsWritten& written, const Data& inputs,
            double tolerance)
      : engine_(engine), written_(written), inputs_(inputs), tolerance_(tolerance) {}

  /// Why the engine does not give `expected`, which the model as written gives.
  Fault of_engine(const Data& expected);
  /// Why the model does not give what `other` does.
  Fault of_model(const AsWritten& other, const Data& other_inputs) const;
  /// Why the model does not give the outputs that the user expects.
  Fault of_export() const;

  std::vector<NodeError> node_errors();

 private:
  const Shadowing& shadowing();
  /// The calibrated model beside the one that was written.
  const ModelComparison& quantisation();

  std::optional<Fault> chance() const;
  std::optional<Fault> rounding_to_int8();
  std::optional<Fault> broken_kernel();
  std::optional<Fault> wrong_rewrite() const;
  Fault lost_precision(const Sighting& kernel) const;

  const engine::Engine& engine_;
  const AsWritten& written_;
  const Data& inputs_;
  double tolerance_;
  std::optional<Shadowing> shadowing_;
  std::optional<ModelComparison> quantisation_;
};

}  // namespace conrod::tools
