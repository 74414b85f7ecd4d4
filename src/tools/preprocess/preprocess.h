#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/signature.h"
#include "onnx/model.h"
#include "tools/preprocess/recipe.h"

namespace conrod::tools {

/// `model` with the preprocessing that `settings` describe in front of it, as ordinary nodes. Each
/// input that gets any keeps its name and takes uint8 frames, and the metadata keeps its recipe.
onnx::Model with_preprocessing(onnx::Model model, const std::vector<std::string>& settings);

/// The steps in front of each input that has any, as the model records them.
std::map<std::string, std::string> preprocessing_steps(const onnx::Model& model);

/// The settled recipe in front of an input, if it has one.
std::optional<Recipe> recipe_of(const engine::Signature& signature, const engine::Port& input);

/// The float32 tensor that a settled recipe makes of `frames`.
Tensor preprocessed(const Recipe& recipe, const Tensor& frames);

}  // namespace conrod::tools
