#include "ir/graph.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/limits.h"
#include "ir/flat_map.h"

namespace conrod::ir {
namespace {

void print(const Graph& graph, const std::string& indent, std::string& text) {
  std::unordered_map<const Node*, size_t> numbers;
  const auto name = [&](const Value& value) {
    const size_t number = numbers.at(value.node);
    return value.node->types.size() == 1 ? fmt::format("%{}", number)
                                         : fmt::format("%{}.{}", number, value.index);
  };
  for (const Node& node : graph.nodes) {
    const size_t number = numbers.size();
    numbers.emplace(&node, number);
    text += fmt::format("{}%{} = {} {}", indent, number, node.op, join(node.inputs, " ", name));
    if (!node.types.empty()) text += fmt::format(" : {}", join(node.types, ", "));
    text += "\n";
    for (const Subgraph& subgraph : node.op.subgraphs()) print(*subgraph, indent + "    ", text);
  }
  text += fmt::format("{}return {}\n", indent, join(graph.outputs, " ", name));
}

bool always_stays(const Node& node) { return node.op.is<op::Input, op::Require, op::Check>(); }

/// The last of any dead nodes has no users. Looking for one reads far less than following inputs.
bool may_have_dead_nodes(const Graph& graph) {
  NodeSet outputs(graph.outputs.size());
  for (const Value& output : graph.outputs) outputs.insert(output.node);
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.users.empty() && !always_stays(node) && !outputs.contains(&node);
  });
}

}  // namespace

std::string to_string(const Source& source) {
  return fmt::format("node {}({}, node {} of {})",
                     source.name.empty() ? "" : in_quotes(source.name) + " ",
                     printable(source.op_type), source.number, source.graph_size);
}

void merge_origins(Origins& origins, const Origins& more) {
  // A long chain of nodes may fold into one, so long lists are not searched one by one.
  constexpr size_t kFew = 8;
  if (std::ssize(origins) >= limits::kOrigins) return;
  if (origins.empty()) {
    origins = more;
    return;
  }
  std::unordered_set<const Source*> present;
  if (more.size() > kFew) {
    for (const auto& source : origins) present.insert(source.get());
  }
  for (const auto& source : more) {
    const bool lacks = more.size() > kFew ? present.insert(source.get()).second
                                          : std::ranges::find(origins, source) == origins.end();
    if (lacks && std::ssize(origins) < limits::kOrigins) origins.push_back(source);
  }
}

void fail_at(const Origins& origins, std::string_view message) {
  if (origins.empty()) fail("{}", message);
  fail("{}: {}", *origins.front(), message);
}

Values Node::outputs() {
  Values values;
  for (int index = 0; index < std::ssize(types); ++index) values.push_back(output(index));
  return values;
}

Symbols Node::needed_symbols() const {
  Symbols symbols;
  op.for_each_dim([&](const Dim& dim) { dim.collect_symbols(symbols); });
  for (const Subgraph& subgraph : op.subgraphs()) symbols.merge(subgraph->free_symbols());
  for (const std::string& name : defines) symbols.erase(name);
  return symbols;
}

Graph::Graph(const Graph* enclosing)
    : ledger_(enclosing != nullptr ? enclosing->ledger_ : std::make_shared<Ledger>()) {}

Dim Graph::fresh_symbol(Interval bounds) const {
  return Dim::symbol(fmt::format("#{}", ++ledger_->symbols), bounds);
}

bool Graph::is_output(Value value) const {
  return std::ranges::find(outputs, value) != outputs.end();
}

int Graph::use_count(Value value) const {
  auto uses = std::ranges::count(outputs, value);
  const std::unordered_set<const Node*> users(value.node->users.begin(), value.node->users.end());
  for (const Node* user : users) uses += std::ranges::count(user->inputs, value);
  return static_cast<int>(uses);
}

void Graph::replace_uses(Value old_value, Value new_value) {
  if (old_value == new_value) return;
  std::ranges::replace(outputs, old_value, new_value);
  std::vector<Node*> remaining;
  for (Node* user : std::exchange(old_value.node->users, {})) {
    const auto use = std::ranges::find(user->inputs, old_value);
    if (use == user->inputs.end()) {
      remaining.push_back(user);
    } else {
      *use = new_value;
      new_value.node->users.push_back(user);
    }
  }
  old_value.node->users.insert(old_value.node->users.end(), remaining.begin(), remaining.end());
}

void Graph::remove_dead_nodes() {
  if (!may_have_dead_nodes(*this)) return;
  NodeSet live(nodes.size());
  Symbols live_symbols;
  bool has_dead = false;
  for (const Value& output : outputs) live.insert(output.node);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const bool binds = std::ranges::any_of(
        node->defines, [&](const std::string& name) { return live_symbols.contains(name); });
    if (binds || always_stays(*node)) live.insert(&*node);
    if (!live.contains(&*node)) {
      has_dead = true;
      continue;
    }
    for (const Value& input : node->inputs) live.insert(input.node);
    live_symbols.merge(node->needed_symbols());
  }
  if (!has_dead) return;
  nodes.remove_if([&](Node& node) {
    std::erase_if(node.users, [&](const Node* user) { return !live.contains(user); });
    return !live.contains(&node);
  });
}

Symbols Graph::free_symbols() const {
  Symbols symbols;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    symbols.merge(node->needed_symbols());
    for (const std::string& name : node->defines) symbols.erase(name);
  }
  return symbols;
}

const Node* any_node(const Graph& graph, FunctionRef<bool(const Node&)> holds) {
  for (const Node& node : graph.nodes) {
    if (holds(node)) return &node;
    for (const Subgraph& body : node.op.subgraphs()) {
      if (const Node* found = any_node(*body, holds)) return found;
    }
  }
  return nullptr;
}

std::string to_string(const Graph& graph) {
  std::string text;
  print(graph, "", text);
  return text;
}

}  // namespace conrod::ir
