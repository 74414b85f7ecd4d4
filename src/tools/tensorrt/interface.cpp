#include "tools/tensorrt/interface.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "onnx/editing.h"

namespace conrod::tools::tensorrt {
namespace {

bool needs_a_node(const Terminal& terminal) {
  return terminal.dtype || terminal.name != terminal.tensor;
}

/// Moves aside each tensor whose name a terminal's own node needs.
void vacate_names(onnx::Graph& graph, Interface& interface) {
  std::vector<Terminal*> terminals;
  for (auto* list : {&interface.inputs, &interface.outputs}) {
    for (Terminal& terminal : *list) terminals.push_back(&terminal);
  }
  onnx::Names names(graph);
  for (const Terminal* terminal : terminals) {
    const std::string& name = terminal->name;
    if (!needs_a_node(*terminal)) continue;
    CONROD_CHECK(std::ranges::count(terminals, name, &Terminal::name) == 1,
                 "two of the inputs and outputs are called {}\n  rename one", in_quotes(name));
    if (names.fresh(name) == name) continue;
    const std::string aside = names.fresh(name + "/inside");
    onnx::rename(graph, {{name, aside}});
    for (Terminal* each : terminals) {
      if (each->tensor == name) each->tensor = aside;
    }
  }
}

onnx::Node link(const std::string& from, const std::string& to, std::optional<DType> dtype) {
  onnx::Node node = {.op_type = dtype ? "Cast" : "Identity", .inputs = {from}, .outputs = {to}};
  if (dtype) node.attributes["to"].value = static_cast<int64_t>(*dtype);
  return node;
}

void set_shape(onnx::Type& type, const Shape& shape) {
  if (!type.shape) type.shape.emplace();
  type.shape->resize(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    onnx::Dimension& dimension = (*type.shape)[axis];
    if (shape[axis] >= 0) {
      dimension = {.size = shape[axis]};
    } else {
      dimension.size.reset();
    }
  }
}

void connect_input(onnx::Graph& graph, const Terminal& terminal) {
  const auto input = std::ranges::find(graph.inputs, terminal.tensor, &onnx::ValueInfo::name);
  CONROD_CHECK(input != graph.inputs.end(), "the model has no input {}", in_quotes(terminal.name));
  if (terminal.shape) set_shape(input->type, *terminal.shape);
  if (!needs_a_node(terminal)) return;
  graph.nodes.insert(graph.nodes.begin(), link(terminal.name, terminal.tensor,
                                               terminal.dtype ? input->type.dtype : std::nullopt));
  input->name = terminal.name;
  if (terminal.dtype) input->type.dtype = terminal.dtype;
}

onnx::ValueInfo connect_output(onnx::Graph& graph, const Terminal& terminal) {
  const auto old = std::ranges::find(graph.outputs, terminal.tensor, &onnx::ValueInfo::name);
  onnx::ValueInfo output = old != graph.outputs.end() ? *old : onnx::ValueInfo();
  output.name = terminal.name;
  if (terminal.dtype) output.type.dtype = terminal.dtype;
  if (needs_a_node(terminal)) {
    graph.nodes.push_back(link(terminal.tensor, terminal.name, terminal.dtype));
  }
  return output;
}

}  // namespace

Interface interface_of(const onnx::Model& model) {
  Interface interface;
  onnx::NameSet seen;
  for (const onnx::Initializer& weight : model.graph.initializers) seen.insert(weight.name);
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    if (seen.insert(input.name).second) interface.inputs.push_back({input.name, input.name});
  }
  for (const onnx::ValueInfo& output : model.graph.outputs) {
    interface.outputs.push_back({output.name, output.name});
  }
  return interface;
}

void check_conversion(const std::string& name, DType own, DType bound) {
  CONROD_CHECK(!is_float(own) || bound != DType::Int8,
               "{} is {}, and cannot be bound as int8, which stands for quantised values\n"
               "  choose fp16, or put a QuantizeLinear or DequantizeLinear node in the model",
               in_quotes(name), own);
}

onnx::Model with_interface(onnx::Model model, Interface interface) {
  onnx::Graph& graph = model.graph;
  vacate_names(graph, interface);
  bool reshaped = false;
  for (const Terminal& input : interface.inputs) {
    connect_input(graph, input);
    reshaped |= input.shape.has_value();
  }
  std::vector<onnx::ValueInfo> outputs;
  for (const Terminal& output : interface.outputs) {
    outputs.push_back(connect_output(graph, output));
    auto& shape = outputs.back().type.shape;
    if (reshaped && shape) shape->assign(shape->size(), {});
  }
  graph.outputs = std::move(outputs);
  if (reshaped) graph.value_infos.clear();
  return model;
}

onnx::Model with_shapes(onnx::Model model, const std::map<std::string, Shape>& shapes) {
  Interface interface = interface_of(model);
  for (Terminal& input : interface.inputs) {
    if (shapes.contains(input.name)) input.shape = shapes.at(input.name);
  }
  return with_interface(std::move(model), std::move(interface));
}

}  // namespace conrod::tools::tensorrt
