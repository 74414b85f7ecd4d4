#include "tools/rewrite/interface.h"

#include <algorithm>

#include "base/error.h"
#include "lower/analysis.h"
#include "tools/rewrite/declare.h"

namespace conrod::tools {
namespace {

using onnx::ValueInfo;
using rewrite::Strings;

const ValueInfo* find(const std::vector<ValueInfo>& infos, const std::string& name) {
  const auto found = std::ranges::find(infos, name, &ValueInfo::name);
  return found != infos.end() ? &*found : nullptr;
}

/// `weights` are listed among the inputs of old files.
ValueInfo& tensor_port(std::vector<ValueInfo>& ports, const char* role, const std::string& name,
                       const std::vector<onnx::Initializer>& weights = {}) {
  Strings names;
  for (ValueInfo& port : ports) {
    if (std::ranges::count(weights, port.name, &onnx::Initializer::name) > 0) continue;
    names.push_back(port.name);
    if (port.name != name) continue;
    CONROD_CHECK(!port.type.sequence && !port.type.optional && port.type.exotic.empty(),
                 "the {} {} is not a plain tensor\n  only a tensor's type and shape can change",
                 role, in_quotes(name));
    return port;
  }
  fail("the model has no {} {}\n  its {}s are {}", role, in_quotes(name), role,
       join(names, ", ", in_quotes));
}

void expect_tensor(const onnx::Graph& graph, const onnx::NameSet& defined,
                   const std::string& name) {
  if (defined.contains(name)) return;
  CONROD_CHECK(!onnx::Names(graph).contains(name),
               "{} lies inside a branch or a loop\n  name a tensor of the model's own graph",
               in_quotes(name));
  for (const onnx::Node& node : graph.nodes) {
    CONROD_CHECK(name.empty() || node.name != name, "{} is a node, not a tensor\n  it gives {}",
                 in_quotes(name), join(node.outputs, ", ", in_quotes));
  }
  fail("the model has no tensor {}\n  `conrod inspect` lists its tensors", in_quotes(name));
}

int64_t first_opset_to_cast(DType dtype) {
  switch (dtype) {
    case DType::String: return 9;
    case DType::BFloat16: return 13;
    case DType::Float8E4M3FN:
    case DType::Float8E4M3FNUZ:
    case DType::Float8E5M2:
    case DType::Float8E5M2FNUZ: return 19;
    case DType::UInt4:
    case DType::Int4: return 21;
    case DType::Float4E2M1: return 23;
    case DType::Float8E8M0: return 24;
    case DType::UInt2:
    case DType::Int2: return 25;
    case DType::Float6E2M3:
    case DType::Float6E3M2: return 28;
    case DType::Complex64:
    case DType::Complex128: return INT64_MAX;
    default: return 6;
  }
}

void expect_cast(const onnx::Model& model, const ValueInfo& port, DType dtype) {
  const int64_t opset = rewrite::default_opset(model);
  for (const DType end : {dtype, port.type.dtype.value_or(dtype)}) {
    CONROD_CHECK(first_opset_to_cast(end) <= opset,
                 "{} cannot become {}: the model's opset, {}, has no Cast for {}\n"
                 "  choose another type, or export the model with a newer opset",
                 in_quotes(port.name), dtype, opset, end);
  }
}

bool is_complete(const onnx::Type& type) {
  return !type.exotic.empty() || (type.dtype && (type.shape || type.sequence || type.optional));
}

/// What the file declares of a tensor, or else what lowering found.
ValueInfo describe(const lower::Analysis& analysis, const std::string& name) {
  const onnx::Graph& graph = analysis.model->graph;
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    const ValueInfo* port = find(*ports, name);
    if (port != nullptr && is_complete(port->type)) return *port;
  }
  const ValueInfo* declared = find(graph.value_infos, name);
  ValueInfo info = declared != nullptr ? *declared : ValueInfo{name};
  const lower::Fact* fact = analysis.facts.find(name);
  if (fact != nullptr && fact->type.is_tensor() && !info.type.optional) {
    info.type = rewrite::declared_type(graph, fact->type);
  } else if (fact != nullptr && fact->items && !fact->items->empty()) {
    info.type = {.sequence = true, .dtype = fact->items->front().type.dtype};
  }
  CONROD_CHECK(is_complete(info.type),
               "the type and rank of {} are not known, and ONNX needs them of an input or output\n"
               "  choose a tensor nearer the inputs, or declare its type in the graph's value_info",
               in_quotes(name));
  return info;
}

void add_once(std::vector<ValueInfo>& ports, ValueInfo port) {
  if (find(ports, port.name) == nullptr) ports.push_back(std::move(port));
}

void make_input(onnx::Graph& graph, const ValueInfo& input) {
  std::erase_if(graph.initializers, [&](const auto& weight) { return weight.name == input.name; });
  for (onnx::Node& node : graph.nodes) {
    // Its maker may still be needed for another output.
    const auto output = std::ranges::find(node.outputs, input.name);
    if (output != node.outputs.end()) *output = onnx::Names(graph).fresh(input.name + "/unused");
  }
  add_once(graph.inputs, input);
}

void drop_unused_inputs(onnx::Graph& graph, const Strings& asked_for) {
  onnx::NameSet used;
  for (const ValueInfo& output : graph.outputs) used.insert(output.name);
  for (const onnx::Node& node : graph.nodes) {
    for (std::string& name : onnx::reads(node)) used.insert(std::move(name));
  }
  for (const std::string& name : asked_for) {
    CONROD_CHECK(used.contains(name),
                 "no output depends on {} once the model is cut\n"
                 "  leave it out, or choose outputs that come after it",
                 in_quotes(name));
  }
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return !used.contains(input.name); });
}

/// Lowering passes over dead nodes, so the tensors in question become outputs for it.
lower::Analysis analyse_with(onnx::Model model, const Strings& tensors) {
  const onnx::NameSet defined = onnx::defined_names(model.graph);
  for (const std::string& name : tensors) {
    expect_tensor(model.graph, defined, name);
    add_once(model.graph.outputs, {name});
  }
  return lower::analyse(std::make_shared<const onnx::Model>(std::move(model)));
}

}  // namespace

ValueInfo& tensor_input(onnx::Model& model, const std::string& name) {
  return tensor_port(model.graph.inputs, "input", name, model.graph.initializers);
}

void retype_input(onnx::Model& model, const std::string& name, DType dtype) {
  onnx::Graph& graph = model.graph;
  ValueInfo& input = tensor_input(model, name);
  if (input.type.dtype == dtype) return;
  expect_cast(model, input, dtype);
  if (const std::optional<DType> old = input.type.dtype) {
    const std::string inner = onnx::Names(graph).fresh(fmt::format("{}/{}", name, *old));
    for (onnx::Node& node : graph.nodes) onnx::rename_reads(node, {{name, inner}});
    graph.nodes.insert(graph.nodes.begin(), rewrite::cast_node(name, inner, *old));
  }
  for (auto* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
    for (ValueInfo& info : *infos) {
      if (info.name == name) info.type.dtype = dtype;
    }
  }
}

void retype_output(onnx::Model& model, const std::string& name, DType dtype) {
  onnx::Graph& graph = model.graph;
  ValueInfo output = tensor_port(graph.outputs, "output", name);
  if (output.type.dtype == dtype) return;
  expect_cast(model, output, dtype);
  CONROD_CHECK(find(graph.inputs, name) == nullptr,
               "the output {} is also an input\n  change the input's type", in_quotes(name));
  const std::string inner = onnx::Names(graph).fresh(name + "/uncast");
  onnx::rename(graph, {{name, inner}});
  graph.nodes.push_back(rewrite::cast_node(inner, name, dtype));
  output.type.dtype = dtype;
  std::ranges::replace_if(
      graph.outputs, [&](const ValueInfo& port) { return port.name == inner; }, output);
}

void rename_tensors(onnx::Model& model, const std::map<std::string, std::string>& new_names) {
  const onnx::NameSet defined = onnx::defined_names(model.graph);
  const onnx::Names taken(model.graph);
  onnx::NameSet given;
  for (const auto& [old_name, name] : new_names) {
    expect_tensor(model.graph, defined, old_name);
    CONROD_CHECK(!name.empty(), "the new name of {} is empty\n  give it one", in_quotes(old_name));
    CONROD_CHECK((!taken.contains(name) || new_names.contains(name)) && given.insert(name).second,
                 "{} cannot be renamed {}: another tensor has that name\n  choose another name",
                 in_quotes(old_name), in_quotes(name));
  }
  onnx::rename(model.graph, {new_names.begin(), new_names.end()});
}

void cut(onnx::Model& model, const Strings& inputs, const Strings& outputs,
         const Strings& exposed) {
  Strings new_outputs = outputs;
  new_outputs.insert(new_outputs.end(), exposed.begin(), exposed.end());
  Strings named = inputs;
  named.insert(named.end(), new_outputs.begin(), new_outputs.end());
  if (named.empty()) return;
  const lower::Analysis analysis = analyse_with(model, named);

  onnx::Graph& graph = model.graph;
  if (!outputs.empty()) graph.outputs.clear();
  for (const std::string& name : new_outputs) add_once(graph.outputs, describe(analysis, name));
  for (const std::string& name : inputs) make_input(graph, describe(analysis, name));
  std::erase_if(graph.value_infos,
                [&](const ValueInfo& info) { return std::ranges::count(named, info.name) > 0; });
  onnx::prune(graph);
  if (!inputs.empty() || !outputs.empty()) drop_unused_inputs(graph, inputs);
}

}  // namespace conrod::tools
