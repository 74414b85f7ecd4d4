#include "lower/registry.h"

#include <unordered_map>

#include "lower/custom.h"
#include "onnx/model.h"

namespace conrod::lower {

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {"Arithmetic and logic", arithmetic_operators()},
      {"Activations", activation_operators()},
      {"Types and packing", conversion_operators()},
      {"Constants and ranges", source_operators()},
      {"Shapes", shape_operators()},
      {"Slicing and padding", slicing_operators()},
      {"Indexing", indexing_operators()},
      {"Distinct values", unique_operators()},
      {"Reductions", reduction_operators()},
      {"Normalisation", normalisation_operators()},
      {"Matrix products", product_operators()},
      {"Convolution", convolution_operators()},
      {"Pooling", pooling_operators()},
      {"Resizing", resize_operators()},
      {"Sampling", sampling_operators()},
      {"Boxes and regions", detection_operators()},
      {"Attention", attention_operators()},
      {"Recurrence", recurrent_operators()},
      {"Signals", signal_operators()},
      {"Quantisation", quantisation_operators()},
      {"GGUF blocks", gguf_operators()},
      {"Randomness", random_operators()},
      {"Control flow", control_operators()},
      {"Sequences and optionals", sequence_operators()},
      {"Strings", string_operators()},
      {"Withdrawn from ONNX", withdrawn_operators()},
      {"ONNX Runtime's fusions", fused_operators()},
      {"ONNX Runtime's fused layers", fused_layer_operators()},
      {"TensorRT's plugins", plugin_operators()},
  };
  return all;
}

const Operator* find_built_in(const onnx::Node& node) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> table;
    for (const Family& family : families()) {
      for (const Operator& row : family.operators) table.emplace(row.name, &row);
    }
    return table;
  }();
  // TensorRT finds a plugin by its name alone, so files put them in any domain.
  auto found = by_name.find(operator_name(node));
  if (found == by_name.end()) found = by_name.find("*::" + node.op_type);
  return found != by_name.end() ? found->second : nullptr;
}

const Operator* find_operator(const onnx::Node& node) {
  const Operator* row = find_built_in(node);
  return row != nullptr ? row : find_custom(node);
}

std::string operator_name(const onnx::Node& node) {
  return node.domain.empty() ? node.op_type : node.domain + "::" + node.op_type;
}

}  // namespace conrod::lower
