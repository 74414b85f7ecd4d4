#pragma once

#include <functional>

#include "engine/engine.h"
#include "tools/check/target.h"
#include "tools/rewrite/rewritten.h"

namespace conrod::tools {

struct Simplification {
  std::optional<Target> target;
  /// What to compare on, always in fp32. With none, two sizes of each free dimension are tried.
  std::vector<engine::Shapes> shapes;
  engine::Placement placement;
  /// Gives real inputs to compare on. It may be empty.
  std::function<Data(const engine::Signature&)> inputs;
  /// Unless it is empty, both models are timed on the engines that it gives.
  std::function<engine::Engine(engine::Imported, const engine::Shapes&)> tune_for_timing;
};

/// A model that computes the same with fewer nodes. Fails if the two are found to disagree.
Rewritten simplify(const onnx::Model& model, const Simplification& how);

}  // namespace conrod::tools
