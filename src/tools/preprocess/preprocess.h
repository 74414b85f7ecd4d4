#pragma once

#include <string>
#include <vector>

#include "onnx/model.h"

namespace conrod::tools {

/// `model` with the preprocessing that `settings` describe in front of it, as ordinary nodes.
onnx::Model with_preprocessing(onnx::Model model, const std::vector<std::string>& settings);

}  // namespace conrod::tools
