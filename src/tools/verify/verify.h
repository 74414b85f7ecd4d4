// Whether an engine is right, and if not, where it first goes wrong.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "tools/sample_set.h"
#include "tools/verify/agreement.h"

namespace conrod::tools {

struct VerifyOptions {
  /// By default the engine's own, if it was built to one, or else that of its precision.
  std::optional<double> tolerance;
  /// The standard for a single sample, in place of the model as written. Outputs that it leaves
  /// empty are not compared.
  std::optional<Data> expected;
  /// Another model, as written, as the standard.
  std::optional<onnx::Model> against;
  bool node_errors = false;
};

/// Its error is the largest on any sample, and its agreement the sum.
struct OutputCheck : Comparison {
  std::string name;
  std::string type;
  bool ok = true;
};

struct Fault {
  enum class Cause : uint8_t {
    Overflow,
    LostPrecision,
    WrongKernel,
    WrongRewrite,
    /// Every kernel is right when they run one by one.
    WrongSchedule,
    Random,
    /// The model itself gives NaNs, or infinities that are no overflow.
    NotFinite,
    /// The engine follows its model, and that is not what the standard does.
    ModelDiffers,
  };
  Cause cause;
  std::optional<ir::Source> node;
  /// What was seen and what to do, each fit for a terminal.
  std::string detail;
  std::string remedy;
};
/// For example "lost precision".
std::string to_string(Fault::Cause cause);

struct NodeError {
  ir::Source node;
  /// That of the first value after the node that the engine stores.
  double error = 0;
};

struct Verification {
  bool ok = true;
  double tolerance = 0;
  /// What the engine computed in.
  std::string precision;
  /// What the engine was held against, such as "the model as written".
  std::string standard;
  int64_t samples = 0;
  /// The sample with the largest error, on which `fault` and `nodes` were found.
  std::string worst_sample;
  std::vector<OutputCheck> outputs;
  /// What the verdict does not cover, each fit for a terminal.
  std::vector<std::string> warnings;
  std::optional<Fault> fault;
  /// If they were asked for, in the order in which they run.
  std::vector<NodeError> nodes;
};

Verification verify(const engine::Engine& engine, const SampleSet& samples,
                    const VerifyOptions& options = {});

/// Fails unless it is a finite number, and not negative.
void check_tolerance(double tolerance);

std::string as_text(const Verification& verification);
std::string as_json(const Verification& verification);

}  // namespace conrod::tools
