#include "tools/tensorrt/network.h"

#include "base/error.h"
#include "engine/pins.h"
#include "lower/analysis.h"
#include "tools/tensorrt/sizes.h"

namespace conrod::tools::tensorrt {
namespace {

using lower::Problem;

Network::Type declared_type(const onnx::Type& type) {
  if (!type.shape) return {type.dtype};
  Shape shape;
  for (const onnx::Dimension& dimension : *type.shape) shape.push_back(dimension.size.value_or(-1));
  return {type.dtype, shape};
}

std::map<std::string, Network::Type> types_in(const lower::Analysis& analysis) {
  std::map<std::string, Network::Type> types;
  for (const auto& [name, fact] : analysis.facts.tensors) {
    if (fact.type.is_tensor()) types[name] = {fact.type.dtype, known_sizes(fact.type.shape)};
  }
  const onnx::Graph& graph = analysis.model->graph;
  for (const auto* values : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    for (const onnx::ValueInfo& value : *values)
      types.try_emplace(value.name, declared_type(value.type));
  }
  return types;
}

Network::Refusal refusal_of(const Problem& problem) {
  const ir::Source& outermost = problem.path.empty() ? problem.source : problem.path.front().source;
  Network::Refusal refusal = {.is_unknown_operator = problem.kind == Problem::Kind::NoSuchOperator,
                              .layer = outermost.number - 1,
                              .node = problem.source.name,
                              .op_type = problem.source.op_type,
                              .text = problem.cause};
  if (!problem.inputs.empty()) refusal.text += "\n  inputs: " + problem.inputs;
  for (const lower::Enclosure& enclosure : problem.path) {
    refusal.path.push_back(enclosure.source.op_type);
    refusal.text += fmt::format("\n  inside {}", enclosure.source);
  }
  if (!problem.remedy.empty()) refusal.text += "\n  " + problem.remedy;
  return refusal;
}

}  // namespace

Network::Network(onnx::Model parsed) : model(std::make_shared<onnx::Model>(std::move(parsed))) {
  const std::vector<onnx::Node>& nodes = model->graph.nodes;
  for (int i = 0; i < std::ssize(nodes); ++i) {
    layers.push_back({engine::label_of(engine::source_of(nodes, i)), nodes[i].op_type,
                      nodes[i].inputs, nodes[i].outputs});
  }
  const lower::Analysis analysis = lower::analyse(model);
  for (const Problem& problem : analysis.problems) {
    if (problem.kind != Problem::Kind::FailsIfEntered) refusals.push_back(refusal_of(problem));
  }
  types = types_in(analysis);
  shape_tensors = tensorrt::shape_tensors(analysis.lowered.graph, analysis.lowered.inputs);
}

std::map<std::string, Network::Type> Network::types_with(
    const std::map<std::string, Shape>& shapes) const {
  return types_in(lower::analyse(std::make_shared<onnx::Model>(with_shapes(*model, shapes))));
}

}  // namespace conrod::tools::tensorrt
