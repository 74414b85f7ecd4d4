// Changes to what a model takes and gives. They work in memory, and compare no results.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx/model.h"

namespace conrod::tools {

/// Each puts a Cast between the model and its new type.
void retype_input(onnx::Model& model, const std::string& name, DType dtype);
void retype_output(onnx::Model& model, const std::string& name, DType dtype);

/// All at once, so two names can swap.
void rename_tensors(onnx::Model& model, const std::map<std::string, std::string>& new_names);

/// Makes `inputs` inputs, and `outputs`, unless it is empty, the only outputs. `exposed` become
/// further outputs. Whatever the outputs then do not need is dropped.
void cut(onnx::Model& model, const std::vector<std::string>& inputs,
         const std::vector<std::string>& outputs, const std::vector<std::string>& exposed);

/// A plain tensor among the model's inputs. Fails, listing those, if there is none of that name.
onnx::ValueInfo& tensor_input(onnx::Model& model, const std::string& name);

}  // namespace conrod::tools
