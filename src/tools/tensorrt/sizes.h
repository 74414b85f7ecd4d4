// What can be known about a model's sizes before it runs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/imported.h"

namespace conrod::tools::tensorrt {

using engine::Shapes;

/// The inputs whose elements are sizes or axes, which TensorRT calls shape tensors.
std::set<std::string> shape_tensors(const ir::Graph& graph,
                                    const std::vector<onnx::ValueInfo>& inputs);
std::set<std::string> shape_tensors(const engine::Imported& imported);

/// A shape tensor with these elements.
Tensor shape_tensor(const engine::Port& port, const Shape& values);

/// With -1 for each size that `binding` does not settle.
Shape known_sizes(const ir::Dims& dims, const ir::Binding& binding = {});

/// The outputs' types for inputs of these shapes, and for shape tensors with these `values`. Fails,
/// naming the node, if the model does not work with them.
std::vector<ir::Type> output_types(onnx::Model model, const engine::Signature& signature,
                                   const Shapes& shapes, const Shapes& values);

/// The shape of each input: as `given`, or with open sizes at which the model works. An open
/// leading axis tries `batch` first.
Shapes working_shapes(const engine::Imported& imported, const Shapes& given, const Shapes& values,
                      int64_t batch = 1);

}  // namespace conrod::tools::tensorrt
