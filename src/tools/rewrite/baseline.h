#pragma once

#include "tools/rewrite/trial.h"

namespace conrod::tools::rewrite {

/// What a model gives for some inputs, for others to be held against.
class Baseline {
 public:
  /// Runs it on `given`, if there are any. It also makes inputs up: for each of `shapes`, or else
  /// for two sizes of each free dimension. Fails if the model runs on none of them.
  Baseline(const onnx::Model& model, const engine::Placement& placement,
           const std::vector<engine::Shapes>& shapes, std::optional<Data> given);

  /// An input that `other` takes in another type is converted.
  Agreement compare(const onnx::Model& other) const;

  /// The first inputs, as a model with that signature takes them.
  Data inputs_for(const engine::Signature& signature) const;
  /// Lines that say what was compared.
  const std::vector<std::string>& remarks() const { return remarks_; }

 private:
  struct Run {
    Data inputs;
    Data outputs;
  };

  void add(const engine::Engine& engine, Data inputs);
  void add_made_up(const engine::Engine& engine, const std::vector<engine::Shapes>& shapes);
  void find_empty_outputs(const engine::Signature& signature);
  void find_random_outputs(const engine::Engine& engine);

  engine::Placement placement_;
  std::vector<Run> runs_;
  std::vector<bool> is_random_;
  std::vector<std::string> remarks_;
};

}  // namespace conrod::tools::rewrite
