#include "tools/rewrite/declare.h"

#include <algorithm>

#include "tools/check/formalities.h"

namespace conrod::tools::rewrite {
namespace {

const ir::Type* tensor_type(const Known& known, const std::string& name) {
  const auto found = known.find(name);
  return found != known.end() && found->second.type.is_tensor() ? &found->second.type : nullptr;
}

bool is_input_size(const onnx::Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.inputs, [&](const onnx::ValueInfo& input) {
    return input.type.shape &&
           std::ranges::count(*input.type.shape, name, &onnx::Dimension::name) > 0;
  });
}

void forget_sizes(std::span<onnx::ValueInfo> infos) {
  for (onnx::ValueInfo& info : infos) {
    if (info.type.shape) std::ranges::fill(*info.type.shape, onnx::Dimension());
  }
}

void forget_inner_sizes(onnx::Node& node) {
  // A loop's trip number and condition are one element, whatever the inputs.
  const bool is_loop = is(node, "Loop");
  onnx::edit_subgraphs(node, [&](onnx::Graph& graph) {
    forget_sizes(std::span(graph.inputs).subspan(is_loop && graph.inputs.size() >= 2 ? 2 : 0));
    forget_sizes(graph.outputs);
    forget_sizes(graph.value_infos);
    for (onnx::Node& inner : graph.nodes) forget_inner_sizes(inner);
  });
}

void merge(onnx::Dimension& declared, const onnx::Dimension& found, bool is_stale) {
  const bool is_found = found.size || !found.name.empty();
  const bool is_wrong = declared.size && (found.size || is_stale);
  const bool is_missing = !declared.size && declared.name.empty();
  if (is_wrong || is_missing || (is_stale && is_found)) {
    declared.size = found.size;
    declared.name = found.name;
  }
}

void merge(onnx::Type& declared, const onnx::Type& found, bool is_stale) {
  if (declared.optional || declared.sequence || !declared.exotic.empty()) return;
  declared.dtype = found.dtype;
  if (!declared.shape || declared.shape->size() != found.shape->size()) {
    declared.shape = found.shape;
    return;
  }
  for (size_t axis = 0; axis < found.shape->size(); ++axis) {
    merge((*declared.shape)[axis], (*found.shape)[axis], is_stale);
  }
}

}  // namespace

onnx::Type declared_type(const onnx::Graph& graph, const ir::Type& type) {
  std::vector<onnx::Dimension> shape;
  for (const ir::Dim& dim : type.shape) {
    onnx::Dimension& declared = shape.emplace_back();
    const std::string* name = dim.symbol_name();
    if (dim.is_constant()) declared.size = dim.value();
    if (name != nullptr && is_input_size(graph, *name)) declared.name = *name;
  }
  return {.dtype = type.dtype, .shape = std::move(shape)};
}

void declare_outputs(onnx::Graph& graph, const Known& known, bool is_stale) {
  for (onnx::ValueInfo& output : graph.outputs) {
    if (const ir::Type* type = tensor_type(known, output.name)) {
      merge(output.type, declared_type(graph, *type), is_stale);
    } else if (is_stale) {
      forget_sizes({&output, 1});
    }
  }
}

void drop_misdeclarations(onnx::Graph& graph, const Known& known) {
  std::erase_if(graph.value_infos, [&](const onnx::ValueInfo& info) {
    const ir::Type* type = tensor_type(known, info.name);
    return type != nullptr && is_misdeclared(info.type, *type);
  });
}

void declare_inner(onnx::Graph& graph, const Known& known, bool is_stale) {
  if (is_stale) forget_sizes(graph.value_infos);
  std::unordered_map<std::string, onnx::ValueInfo> earlier;
  for (onnx::ValueInfo& info : graph.value_infos) earlier[info.name] = std::move(info);
  graph.value_infos.clear();
  onnx::NameSet skipped = {""};
  for (const onnx::ValueInfo& output : graph.outputs) skipped.insert(output.name);
  for (onnx::Node& node : graph.nodes) {
    if (is_stale) forget_inner_sizes(node);
    for (const std::string& name : node.outputs) {
      const ir::Type* type = tensor_type(known, name);
      if (skipped.contains(name) || (type == nullptr && !earlier.contains(name))) continue;
      onnx::ValueInfo& info = graph.value_infos.emplace_back(std::move(earlier[name]));
      info.name = name;
      if (type != nullptr) merge(info.type, declared_type(graph, *type), true);
    }
  }
}

}  // namespace conrod::tools::rewrite
