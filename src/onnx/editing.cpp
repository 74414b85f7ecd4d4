#include "onnx/editing.h"

#include <fmt/core.h>

#include <utility>

namespace conrod::onnx {
namespace {

void substitute(const Renaming& renaming, std::string& name) {
  if (const auto found = renaming.find(name); found != renaming.end()) name = found->second;
}

void substitute(const Renaming& renaming, std::vector<ValueInfo>& infos) {
  for (ValueInfo& info : infos) substitute(renaming, info.name);
}

}  // namespace

std::vector<const Graph*> subgraphs(const Node& node) {
  std::vector<const Graph*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

void edit_subgraphs(Node& node, FunctionRef<void(Graph&)> edit) {
  for (auto& [name, attribute] : node.attributes) {
    if (auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value)) {
      auto copy = std::make_shared<Graph>(**graph);
      edit(*copy);
      *graph = std::move(copy);
    }
  }
}

void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const Graph* inner : subgraphs(node)) for_each_node(*inner, visit);
  }
}

int64_t count_nodes(const Graph& graph) {
  int64_t count = 0;
  for_each_node(graph, [&](const Node&) { ++count; });
  return count;
}

NameSet defined_names(const Graph& graph) {
  NameSet names;
  for (const ValueInfo& input : graph.inputs) names.insert(input.name);
  for (const Initializer& initializer : graph.initializers) names.insert(initializer.name);
  for (const Node& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

std::vector<std::string> reads(const Node& node) {
  std::vector<std::string> names = node.inputs;
  std::erase(names, "");
  for (const Graph* graph : subgraphs(node)) {
    const NameSet own = defined_names(*graph);
    for (const Node& inner : graph->nodes) {
      for (std::string& name : reads(inner)) {
        if (!own.contains(name)) names.push_back(std::move(name));
      }
    }
    for (const ValueInfo& output : graph->outputs) {
      if (!own.contains(output.name)) names.push_back(output.name);
    }
  }
  return names;
}

void rename_reads(Node& node, const Renaming& renaming) {
  if (!subgraphs(node).empty()) {
    Renaming captured;
    for (const std::string& name : reads(node)) {
      if (const auto found = renaming.find(name); found != renaming.end()) captured.insert(*found);
    }
    if (captured.empty()) return;
    edit_subgraphs(node, [&](Graph& graph) {
      Renaming visible = captured;
      for (const std::string& name : defined_names(graph)) visible.erase(name);
      rename(graph, visible);
    });
  }
  for (std::string& input : node.inputs) substitute(renaming, input);
}

void rename(Graph& graph, const Renaming& renaming) {
  for (Node& node : graph.nodes) {
    rename_reads(node, renaming);
    for (std::string& output : node.outputs) substitute(renaming, output);
  }
  for (Initializer& initializer : graph.initializers) substitute(renaming, initializer.name);
  substitute(renaming, graph.inputs);
  substitute(renaming, graph.outputs);
  substitute(renaming, graph.value_infos);
}

std::vector<const Node*> needed_nodes(const Graph& graph) {
  std::unordered_map<std::string_view, const Node*> makers;
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) makers.emplace(name, &node);
  }
  std::unordered_map<const Node*, std::vector<const Node*>> needs;
  std::vector<const Node*> pending;
  for (const ValueInfo& output : graph.outputs) {
    if (makers.contains(output.name)) pending.push_back(makers.at(output.name));
  }
  while (!pending.empty()) {
    const auto [entry, is_new] = needs.try_emplace(pending.back());
    pending.pop_back();
    if (!is_new) continue;
    for (const std::string& name : reads(*entry->first)) {
      if (makers.contains(name)) pending.push_back(entry->second.emplace_back(makers.at(name)));
    }
  }

  std::vector<const Node*> order;
  std::unordered_set<const Node*> opened;
  for (const Node& first : graph.nodes) {
    if (needs.contains(&first) && opened.insert(&first).second) pending.push_back(&first);
    while (!pending.empty()) {
      std::vector<const Node*>& left = needs.at(pending.back());
      if (left.empty()) {
        order.push_back(pending.back());
        pending.pop_back();
        continue;
      }
      if (opened.insert(left.back()).second) pending.push_back(left.back());
      left.pop_back();
    }
  }
  return order;
}

void prune(Graph& graph) {
  for (Node& node : graph.nodes) edit_subgraphs(node, &prune);
  NameSet used;
  for (const ValueInfo& output : graph.outputs) used.insert(output.name);
  std::vector<Node> nodes;
  for (const Node* node : needed_nodes(graph)) {
    for (std::string& name : reads(*node)) used.insert(std::move(name));
    nodes.push_back(std::move(graph.nodes[node - graph.nodes.data()]));
  }
  graph.nodes = std::move(nodes);

  NameSet dropped;
  std::erase_if(graph.initializers, [&](const Initializer& initializer) {
    return !used.contains(initializer.name) && (dropped.insert(initializer.name), true);
  });
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return dropped.contains(input.name); });
  if (graph.value_infos.empty()) return;
  const NameSet defined = defined_names(graph);
  std::erase_if(graph.value_infos,
                [&](const ValueInfo& info) { return !defined.contains(info.name); });
}

Names::Names(const Graph& graph) { reserve(graph); }

void Names::reserve(const Graph& graph) {
  for (const std::string& name : defined_names(graph)) last_numbers_.try_emplace(name, 1);
  for (const Node& node : graph.nodes) {
    for (const Graph* inner : subgraphs(node)) reserve(*inner);
  }
}

std::string Names::fresh(const std::string& wish) {
  std::string name = wish;
  while (!last_numbers_.try_emplace(name, 1).second) {
    name = fmt::format("{}_{}", wish, ++last_numbers_.at(wish));
  }
  return name;
}

}  // namespace conrod::onnx
