// uint8 inputs, as pictures come.
#include <algorithm>

#include "tools/rewrite/equivalents.h"

namespace conrod::tools::rewrite {
namespace {

bool only_moves(const onnx::Node& node) {
  return is_any(node, {"DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND",
                       "Identity", "Reshape", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile",
                       "Transpose", "Unsqueeze"});
}

/// Whether the node gives the same for a byte as for the float of that value.
bool ignores_type(const onnx::Node& node) {
  if (!is(node, "Cast")) return is_any(node, {"Shape", "Size"});
  const std::optional<DType> to = dtype_numbered(attribute<int64_t>(node, "to", 0));
  return to && to != DType::String && (bits_of(*to) > 8 || to == DType::Bool);
}

/// Adds to `carriers` the tensors that hold their elements. False if any is used in another way.
bool follow(const onnx::Graph& graph, onnx::NameSet& carriers) {
  const auto carries = [&](const std::string& name) { return carriers.contains(name); };
  for (const onnx::Node& node : graph.nodes) {
    for (const onnx::Graph* inner : onnx::subgraphs(node)) {
      if (!follow(*inner, carriers)) return false;
    }
    const auto count = std::ranges::count_if(node.inputs, carries);
    if (count == 0 || ignores_type(node)) continue;
    const bool is_moved = is(node, "Concat")
                              ? count == std::ssize(node.inputs)
                              : only_moves(node) && count == 1 && carries(node.inputs[0]);
    if (!is_moved) return false;
    carriers.insert(node.outputs.begin(), node.outputs.end());
  }
  return std::ranges::none_of(graph.outputs, carries, &onnx::ValueInfo::name);
}

void forget(onnx::Graph& graph, const onnx::NameSet& names) {
  std::erase_if(graph.value_infos,
                [&](const onnx::ValueInfo& info) { return names.contains(info.name); });
  for (onnx::Node& node : graph.nodes) {
    onnx::edit_subgraphs(node, [&](onnx::Graph& inner) { forget(inner, names); });
  }
}

}  // namespace

Strings widen_bytes(onnx::Graph& graph, const Target& target) {
  Strings changed;
  for (onnx::ValueInfo& input : graph.inputs) {
    if (input.type.dtype != DType::UInt8 || input.type.sequence || input.type.optional) continue;
    onnx::NameSet carriers = {input.name};
    if (!follow(graph, carriers)) continue;
    forget(graph, carriers);
    if (target < kFirstWithUInt8) {
      input.type.dtype = DType::Float32;
      changed.push_back(input.name);
      continue;
    }
    const std::string wide = onnx::Names(graph).fresh(input.name + "/float32");
    for (onnx::Node& node : graph.nodes) onnx::rename_reads(node, {{input.name, wide}});
    graph.nodes.insert(graph.nodes.begin(), cast_node(input.name, wide, DType::Float32));
  }
  return changed;
}

}  // namespace conrod::tools::rewrite
