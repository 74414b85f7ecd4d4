#pragma once

#include <string_view>

#include "engine/options.h"
#include "tools/rewrite/rewritten.h"

namespace conrod::tools {

using Dimensions = std::vector<onnx::Dimension>;

/// Tensors go by the names that they have before any renaming.
struct Edits {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> exposed;
  std::map<std::string, Dimensions> input_shapes;
  std::map<std::string, DType> input_types;
  std::map<std::string, DType> output_types;
  std::map<std::string, std::string> new_names;
  std::optional<onnx::Weights> weights;
};

/// Gives a valid model, or fails. A change of shape is tried on the device that `placement` names.
Rewritten edit(onnx::Model model, const Edits& edits, const engine::Placement& placement);

// Each fails, saying what it takes, on any other text.

/// For example "1x3xHxW" or "batch,max_length". A "?" or a -1 is a free size with no name.
Dimensions parse_dimensions(std::string_view text);
DType parse_dtype(std::string_view text);
/// "inside" or "external".
onnx::Weights parse_weights(std::string_view text);

/// The items of a list with `separator` between them, without the spaces around each.
std::vector<std::string> split_list(std::string_view text, char separator);

}  // namespace conrod::tools
