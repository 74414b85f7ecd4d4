// An engine's inputs and outputs, as a TensorRT program sees them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "tools/tensorrt/profile.h"

namespace conrod::tools::tensorrt {

struct Binding {
  std::string name;
  DType dtype = DType::Float32;
  /// A size is -1 unless the model or every profile fixes it. Empty if only a run shows the rank.
  std::optional<Shape> shape;
  bool is_input = false;
  bool is_shape_tensor = false;
};

/// What is known of an output before a run.
struct Extent {
  std::optional<Shape> shape;
  /// Empty if nothing bounds it.
  std::optional<int64_t> most_bytes;

  bool is_known() const { return shape && std::ranges::count(*shape, -1) == 0; }
};

std::set<std::string> shape_tensors(const engine::Engine& engine);

/// The inputs, and then the outputs. Fails for a model that takes or gives what has no address,
/// such as strings or sequences.
std::vector<Binding> bindings_of(const engine::Engine& engine);

/// What follows for the outputs from these inputs. A `thorough` answer may lower the model again,
/// and so also knows what follows from branches and from the values of shape tensors.
std::vector<Extent> extents_of(const engine::Engine& engine, const Corner& inputs, bool thorough);

/// Profile `index` with a range for each input. One that it lacks gets the shape that the engine
/// was tuned for, or one at which the model works.
Profile whole_profile(const engine::Engine& engine, int index);

}  // namespace conrod::tools::tensorrt
