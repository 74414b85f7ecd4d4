#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "subject.h"
#include "tools/samples.h"

namespace conrod::cli {

/// An engine, and what to run it on.
struct Job {
  engine::Engine engine;
  Data inputs;
};

/// Gets the signature, and the shapes that a built engine was tuned for.
using InputsFor = FunctionRef<Data(const engine::Signature&, const std::vector<engine::Shapes>&)>;

/// Loads the engine, or tunes the model for the inputs that `inputs_for` gives.
Job prepare_job(const Subject& subject, InputsFor inputs_for);

/// The `--input` arguments of a command that runs a model.
class Inputs {
 public:
  void declare(Options& options);
  bool given() const { return !arguments_.empty(); }

  /// Reads the files, or makes inputs up. `tuned` are the shapes of a built engine.
  Data gather(const Subject& subject, const engine::Signature& signature,
              const std::vector<engine::Shapes>& tuned) const;

  /// Every sample of the files that were given.
  tools::SampleStream stream(const Subject& subject, const engine::Signature& signature,
                             const std::vector<engine::Shapes>& tuned) const;

  /// A model's inputs are read before it is tuned, so that a slip shows at once and so that it is
  /// tuned for them. The same goes for `output`, a file that is to take the results.
  Job prepare(const Subject& subject, const std::optional<std::string>& output = {}) const;

 private:
  std::vector<std::string> arguments_;
};

}  // namespace conrod::cli
