// A parsed model, as a script that holds a TensorRT network may look at it.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "tools/tensorrt/interface.h"

namespace conrod::tools::tensorrt {

struct Network {
  struct Layer {
    std::string name;
    std::string op_type;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
  };

  struct Refusal {
    bool is_unknown_operator = false;
    /// The layer that is, or holds, the node at fault. -1 if there is none.
    int layer = -1;
    std::string node;
    std::string op_type;
    /// The operators of the nodes around it, outermost first.
    std::vector<std::string> path;
    std::string text;
  };

  /// Either is empty where only a run can tell.
  struct Type {
    std::optional<DType> dtype;
    std::optional<Shape> shape;
  };

  explicit Network(onnx::Model parsed);

  /// The types that the tensors would have if some inputs had these shapes.
  std::map<std::string, Type> types_with(const std::map<std::string, Shape>& shapes) const;

  std::shared_ptr<const onnx::Model> model;
  /// One for each node, in the file's order.
  std::vector<Layer> layers;
  /// The model builds only if there are none.
  std::vector<Refusal> refusals;
  std::map<std::string, Type> types;
  std::set<std::string> shape_tensors;
};

}  // namespace conrod::tools::tensorrt
