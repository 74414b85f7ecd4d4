#include "plan/partition.h"

#include <algorithm>
#include <set>

#include "ir/flat_map.h"

namespace conrod::plan {
namespace {

namespace op = ir::op;
using ir::NodeSet;

bool is_tiny(const ir::Type& type) {
  constexpr int64_t kMostElements = 64;
  return type.is_tensor() && ir::proves_at_most(ir::product(type.shape), kMostElements);
}

bool needs_host(const ir::Node& node, const Backend& backend) {
  if (node.op.is<op::Constant>()) return node.types[0].dtype == DType::String;
  if (!node.defines.empty() ||
      node.op
          .is<op::Input, op::Require, op::ReadSizes, op::If, op::Loop, op::Host, op::Deferred>()) {
    return true;
  }
  const auto is_text = [](const ir::Value& value) { return value.dtype() == DType::String; };
  return std::ranges::any_of(node.inputs, is_text) || node.types[0].dtype == DType::String ||
         !backend.runs(node);
}

/// What the device cannot run, and the arithmetic on sizes that only such nodes are waiting for.
NodeSet host_nodes(const ir::Graph& graph, const Backend& backend) {
  NodeSet host(graph.nodes.size());
  NodeSet from_sizes(graph.nodes.size());
  for (const ir::Node& node : graph.nodes) {
    const auto known = [&](const ir::Value& input) { return from_sizes.contains(input.node); };
    if (needs_host(node, backend)) {
      host.insert(&node);
    } else if (std::ranges::all_of(node.inputs, known) &&
               std::ranges::all_of(node.types, is_tiny)) {
      from_sizes.insert(&node);
    }
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto on_host = [&](const ir::Node* user) { return host.contains(user); };
    if (from_sizes.contains(&*node) && !node->inputs.empty() &&
        std::ranges::any_of(node->users, on_host)) {
      host.insert(&*node);
    }
  }
  return host;
}

/// Even levels run on the host and odd ones on the device. Each node takes the earliest it can.
class Levels {
 public:
  Levels(const ir::Graph& graph, const Backend& backend) : host_(host_nodes(graph, backend)) {
    std::map<std::string, int, std::less<>> symbol_levels;
    for (const ir::Node& node : graph.nodes) {
      int level = 0;
      for (const ir::Value& input : node.inputs) level = std::max(level, levels_.at(input.node));
      for (const std::string& name : node.needed_symbols())
        level = std::max(level, symbol_levels[name]);
      const int parity = host_.contains(&node) || is_source(node) ? 0 : 1;
      if (level % 2 != parity) ++level;
      levels_[&node] = level;
      for (const std::string& name : node.defines) symbol_levels[name] = level;
    }
  }

  int of(const ir::Node* node) const { return levels_.at(node); }
  bool on_device(const ir::Node* node) const { return of(node) % 2 == 1; }
  /// A source is made wherever it is read, on the host or the device.
  bool is_source(const ir::Node& node) const {
    return node.inputs.empty() && !host_.contains(&node);
  }

 private:
  NodeSet host_;
  ir::NodeMap<int> levels_;
};

}  // namespace

std::vector<Phase> partition(ir::Graph& graph, const Backend& backend) {
  const Levels levels(graph, backend);
  std::vector<Phase> phases;
  // The first level that takes each value, and the others. Few values are taken by several.
  ir::ValueMap<int> first_imports;
  std::set<std::pair<int, ir::Value>> later_imports;
  const auto is_new_import = [&](int level, const ir::Value& value) {
    int& first = first_imports[value];
    if (first != 0) return first != level && later_imports.emplace(level, value).second;
    first = level;
    return true;
  };
  std::set<ir::Value> exported;
  const auto leaves_device = [&](const ir::Value& value) {
    if (!levels.on_device(value.node) || !exported.insert(value).second) return;
    phases[levels.of(value.node) / 2].device.outputs.push_back(value);
  };

  for (ir::Node& node : graph.nodes) {
    const int level = levels.of(&node);
    phases.resize(std::max<size_t>(phases.size(), level / 2 + 1));
    Phase& phase = phases[level / 2];
    for (const ir::Value& input : node.inputs) {
      if (levels.of(input.node) == level) continue;
      leaves_device(input);
      if (!levels.on_device(&node) || !is_new_import(level, input)) continue;
      if (levels.is_source(*input.node)) {
        phase.device.nodes.push_back(input.node);
      } else {
        phase.device.inputs.push_back(input);
      }
    }
    (levels.on_device(&node) ? phase.device.nodes : phase.host).push_back(&node);
  }
  std::ranges::for_each(graph.outputs, leaves_device);
  return phases;
}

}  // namespace conrod::plan
