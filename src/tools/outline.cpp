#include "tools/outline.h"

#include <algorithm>

#include "tools/preprocess/preprocess.h"

namespace conrod::tools {
namespace {

void count(const onnx::Graph& graph, Outline& outline) {
  for (const onnx::Initializer& weight : graph.initializers) {
    outline.weight_bytes += weight.value.byte_size();
  }
  for (const onnx::Node& node : graph.nodes) {
    ++outline.nodes;
    ++outline.operators[node.domain.empty() ? node.op_type : node.domain + "::" + node.op_type];
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value)) {
        count(**body, outline);
      } else if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) {
        outline.weight_bytes += tensor->byte_size();
      }
    }
  }
}

std::vector<Outline::Entry> entries(const std::vector<engine::Port>& ports) {
  std::vector<Outline::Entry> result;
  result.reserve(ports.size());
  for (const engine::Port& port : ports) result.push_back({port.name, to_string(port)});
  return result;
}

std::vector<Outline::Entry> entries(const std::vector<onnx::ValueInfo>& declared,
                                    const std::vector<onnx::Initializer>& left_out = {}) {
  std::vector<Outline::Entry> result;
  for (const auto& [name, type, extras] : declared) {
    if (std::ranges::find(left_out, name, &onnx::Initializer::name) != left_out.end()) continue;
    result.push_back({name, printable(to_string(type))});
  }
  return result;
}

}  // namespace

Outline outline(const onnx::Model& model, const engine::Signature* signature) {
  const onnx::Graph& graph = model.graph;
  Outline result = {.producer = model.producer, .opsets = model.opsets};
  const bool lowered = signature != nullptr;
  result.inputs =
      lowered ? entries(signature->inputs()) : entries(graph.inputs, graph.initializers);
  result.outputs = lowered ? entries(signature->outputs()) : entries(graph.outputs);
  result.preprocessing = preprocessing_steps(model);
  count(graph, result);
  return result;
}

}  // namespace conrod::tools
