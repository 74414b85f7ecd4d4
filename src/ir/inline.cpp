// Copying one graph into another, with its symbols replaced.
#include <algorithm>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/flat_map.h"

namespace conrod::ir {
namespace {

class Copier {
 public:
  Copier(Builder& builder, Substitution substitution)
      : builder_(builder), substitution_(std::move(substitution)) {}

  /// Gives the copy inputs of its own. `rename` makes the symbols that they bind afresh.
  void copy_inputs(const Graph& graph, bool rename) {
    for (const Value& input : graph.inputs) {
      std::vector<std::string> defines = input.node->defines;
      std::erase_if(defines, [&](const std::string& name) { return substitution_.contains(name); });
      if (rename) defines = renew(*input.node);
      copies_[input] = builder_.input(adapt(input.node->op).as<op::Input>()->type, defines);
    }
  }

  void adopt(Value original, Value copy) {
    copies_[original] = copy;
    const Type& was = original.type();
    const Type& is = copy.type();
    if (!was.is_tensor() || !is.is_tensor() || was.rank() != is.rank()) return;
    for (int axis = 0; axis < was.rank(); ++axis) {
      const std::string* name = was.shape[axis].symbol_name();
      if (name != nullptr && std::ranges::count(original.node->defines, *name) > 0) {
        substitution_.insert_or_assign(*name, is.shape[axis]);
      }
    }
  }

  Values copy_body(const Graph& graph) {
    const Origins outer = builder_.origins();
    for (const Node& node : graph.nodes) {
      if (node.op.is<op::Input>()) continue;
      builder_.set_origins(node.origins);
      try {
        copy_node(node);
      } catch (const Error& error) {
        if (!node.op.subgraphs().empty()) throw;
        fail_at(node.origins, error.what());
      }
    }
    builder_.set_origins(outer);
    return lookup(graph.outputs);
  }

 private:
  Values lookup(const Values& originals) const {
    Values values;
    for (const Value& original : originals) values.push_back(copies_.at(original));
    return values;
  }

  void copy_node(const Node& node) {
    const Values inputs = lookup(node.inputs);
    if (const auto* read = node.op.as<op::ReadSizes>()) {
      const Dims sizes = builder_.read_sizes(inputs[0], read->symbols[0].bounds());
      for (size_t i = 0; i < sizes.size(); ++i) {
        substitution_.insert_or_assign(*read->symbols[i].symbol_name(), sizes[i]);
      }
      return;
    }
    std::vector<std::string> defines = renew(node);
    const Values outputs = builder_.add(adapt(node.op), inputs, std::move(defines));
    for (int i = 0; i < std::ssize(outputs); ++i) adopt({const_cast<Node*>(&node), i}, outputs[i]);
  }

  /// Replaces the symbols that `node` binds by fresh ones, and gives their names.
  std::vector<std::string> renew(const Node& node) {
    std::vector<std::string> names;
    Symbols pending(node.defines.begin(), node.defines.end());
    node.op.for_each_dim([&](const Dim& dim) {
      if (dim.symbol_name() == nullptr || pending.erase(*dim.symbol_name()) == 0) return;
      const Dim fresh = builder_.graph().fresh_symbol(dim.bounds());
      substitution_.insert_or_assign(*dim.symbol_name(), fresh);
      names.push_back(*fresh.symbol_name());
    });
    return names;
  }

  Op adapt(const Op& op) const {
    Op sized = op.with_dims([&](const Dim& dim) { return dim.substitute(substitution_); });
    if (op.subgraphs().empty()) return sized;
    return sized.with_subgraphs([&](const Subgraph& subgraph) { return copy_subgraph(*subgraph); });
  }

  /// A subgraph that cannot run with these sizes is no fault until it is entered, so it becomes
  /// one that fails then.
  Subgraph copy_subgraph(const Graph& graph) const {
    auto copy = std::make_shared<Graph>(&builder_.graph());
    Builder builder(*copy, builder_.folder());
    Copier copier(builder, substitution_);
    copier.copy_inputs(graph, true);
    try {
      copy->outputs = copier.copy_body(graph);
    } catch (const Error& error) {
      const auto raise = [error](const Data&, const Binding&) -> Data { throw error; };
      builder.set_origins({});
      copy->outputs =
          builder.add(op::Host{"fail", std::make_shared<HostFunction>(raise),
                               std::vector(graph.outputs.size(), Type::opaque()), false},
                      {});
    }
    copy->remove_dead_nodes();
    return copy;
  }

  Builder& builder_;
  Substitution substitution_;
  ValueMap<Value> copies_;
};

}  // namespace

Values inline_graph(Builder& builder, const Graph& graph, const Values& inputs,
                    Substitution substitution) {
  Copier copier(builder, std::move(substitution));
  for (size_t i = 0; i < inputs.size(); ++i) copier.adopt(graph.inputs.at(i), inputs[i]);
  return copier.copy_body(graph);
}

Graph specialise(const Graph& graph, const Substitution& substitution, Folder folder) {
  Graph copy(&graph);
  Builder builder(copy, folder);
  Copier copier(builder, substitution);
  copier.copy_inputs(graph, false);
  copy.outputs = copier.copy_body(graph);
  copy.remove_dead_nodes();
  return copy;
}

}  // namespace conrod::ir
