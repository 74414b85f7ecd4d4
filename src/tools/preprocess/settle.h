// Holding a recipe against the input that it feeds.
#pragma once

#include <string>

#include "onnx/model.h"
#include "tools/preprocess/recipe.h"

namespace conrod::tools {

/// The axes of pictures or clips of this shape, as in "nchw". Empty if it does not look like any.
/// A negative size is one that the model leaves open.
std::string guess_layout(const Shape& shape);
std::string guess_layout(const onnx::Type& type);

/// `recipe` with all that it leaves to the model filled in. Fails where the two disagree.
Recipe settled(Recipe recipe, const onnx::Type& input);

}  // namespace conrod::tools
