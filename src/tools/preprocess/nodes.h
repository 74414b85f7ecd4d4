#pragma once

#include <string>

#include "onnx/model.h"
#include "tools/preprocess/recipe.h"

namespace conrod::tools {

/// The axes of the frames that a settled recipe takes: those of "nthwc" that it has, and always c.
std::string frame_axes(const Recipe& recipe);

/// A nameless function from uint8 frames to an input of type `wanted`, for opset 13 or later.
onnx::Function preprocessing_function(const Recipe& recipe, const onnx::Type& wanted);

}  // namespace conrod::tools
