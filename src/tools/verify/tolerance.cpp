#include "tools/verify/tolerance.h"

#include <algorithm>
#include <set>

namespace conrod::tools {
namespace {

bool rounds_to_levels(const std::string& type) {
  return type.ends_with("QuantizeLinear") || type.starts_with("DynamicQuantize") ||
         type.starts_with("QLinear") || type == "QGemm";
}

/// Quantised weights are the same numbers in the engine as in the model. Only a value that a run
/// computes can fall on the other side of a step.
bool rounds_activations(const std::vector<onnx::Node>& nodes, std::set<std::string> constants) {
  const auto is_constant = [&](const std::string& name) {
    return name.empty() || constants.contains(name);
  };
  for (const onnx::Node& node : nodes) {
    bool has_body = false;
    for (const auto& [name, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
      if (body == nullptr) continue;
      has_body = true;
      for (const onnx::Initializer& weight : (*body)->initializers) constants.insert(weight.name);
      if (rounds_activations((*body)->nodes, constants)) return true;
    }
    if (!has_body && std::ranges::all_of(node.inputs, is_constant)) {
      constants.insert(node.outputs.begin(), node.outputs.end());
    } else if (rounds_to_levels(node.op_type)) {
      return true;
    }
  }
  return false;
}

bool rounds_activations(const onnx::Model& model) {
  std::set<std::string> weights;
  for (const onnx::Initializer& weight : model.graph.initializers) weights.insert(weight.name);
  return rounds_activations(model.graph.nodes, std::move(weights)) ||
         std::ranges::any_of(model.functions, [](const onnx::Function& function) {
           return rounds_activations(function.nodes, {});
         });
}

}  // namespace

double usual_tolerance(const std::string& precision, const AsWritten& model) {
  const auto computes_in = [&](DType dtype) {
    return any_node(model.graph(), [&](const ir::Node& node) {
             // What a deferred part gives is not known yet.
             if (node.op.is<ir::op::Deferred>())
               return std::ranges::count(node.inputs, dtype, &ir::Value::dtype) > 0;
             return !node.inputs.empty() &&
                    std::ranges::count(node.types, dtype, &ir::Type::dtype) > 0;
           }) != nullptr;
  };
  if (precision == "int8" || rounds_activations(model.model())) return 0.2;
  if (precision == "bf16" || computes_in(DType::BFloat16)) return 5e-2;
  return precision != "fp32" || computes_in(DType::Float16) ? 1e-2 : 1e-4;
}

double usual_tolerance(const engine::Engine& engine, const AsWritten& model) {
  return usual_tolerance(engine.is_calibrated() ? "int8" : to_string(engine.backend().precision()),
                         model);
}

}  // namespace conrod::tools
