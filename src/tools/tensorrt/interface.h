// Changing what a model takes and gives, as a TensorRT network's tensors allow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx/model.h"

namespace conrod::tools::tensorrt {

/// How one of the model's tensors is to be bound.
struct Terminal {
  std::string tensor;
  std::string name;
  /// Only where it differs from the tensor's own.
  std::optional<DType> dtype;
  /// For an input. A size of -1 is free.
  std::optional<Shape> shape;

  bool operator==(const Terminal&) const = default;
};

struct Interface {
  /// All of the model's, in its order.
  std::vector<Terminal> inputs;
  /// Any of the graph's tensors.
  std::vector<Terminal> outputs;

  bool operator==(const Interface&) const = default;
};

/// The interface that changes nothing.
Interface interface_of(const onnx::Model& model);

/// Fails where TensorRT would quantise, since a cast would give other numbers.
void check_conversion(const std::string& name, DType own, DType bound);

/// The model behind that interface, with casts where the types differ. Its `files` are stale.
onnx::Model with_interface(onnx::Model model, Interface interface);
/// The same for an interface that only gives some inputs other shapes.
onnx::Model with_shapes(onnx::Model model, const std::map<std::string, Shape>& shapes);

}  // namespace conrod::tools::tensorrt
