// Running a model before and after a change.
#pragma once

#include <optional>
#include <string>

#include "engine/engine.h"
#include "lower/analysis.h"

namespace conrod::tools::rewrite {

/// Fails as a build would, unless the model builds.
lower::Analysis analyse_sound(onnx::Model model);

/// A model with no `files` is written and read again first.
engine::Imported import_edited(const onnx::Model& model);

/// An engine for any shape, in fp32.
engine::Engine plain_engine(const onnx::Model& model, const engine::Placement& placement);

/// Seeded inputs. Matrices of integers, such as tokens and masks, hold zeros among their ones.
Data made_up_inputs(const engine::Signature& signature, const engine::Shapes& shapes);

engine::Shapes shapes_in(const engine::Signature& signature, const Data& inputs);

/// The verdict on pairs of results.
struct Agreement {
  double error = 0;
  /// What is wrong with the first pair that differs by more than rounding explains. Empty if none.
  std::string breach;

  void add(const std::string& output, const Datum& actual, const Datum& expected);
};

}  // namespace conrod::tools::rewrite
