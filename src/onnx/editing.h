// What any change to a graph needs.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/function_ref.h"
#include "onnx/model.h"

namespace conrod::onnx {

using NameSet = std::unordered_set<std::string>;
using Renaming = std::unordered_map<std::string, std::string>;

std::vector<const Graph*> subgraphs(const Node& node);
/// Subgraphs are shared between copies of a node, so `edit` works on a new one.
void edit_subgraphs(Node& node, FunctionRef<void(Graph&)> edit);

/// Visits the nodes of subgraphs too.
void for_each_node(const Graph& graph, FunctionRef<void(const Node&)> visit);
int64_t count_nodes(const Graph& graph);

/// Its inputs, its initializers and the outputs of its own nodes.
NameSet defined_names(const Graph& graph);
/// The node's inputs, and what its subgraphs take from around them: once for each use.
std::vector<std::string> reads(const Node& node);

/// Changes what the node and its subgraphs read.
void rename_reads(Node& node, const Renaming& renaming);
/// Renames tensors wherever they are defined, read or declared. The new names must be unused.
void rename(Graph& graph, const Renaming& renaming);

/// The nodes that the outputs need, in an order in which they can run: the graph's own, if it will
/// do.
std::vector<const Node*> needed_nodes(const Graph& graph);
/// Sorts the nodes, and drops those, the initializers and the declarations that nothing needs.
void prune(Graph& graph);

/// Hands out names that differ from each other.
class Names {
 public:
  Names() = default;
  /// They also differ from that of every tensor in `graph` and its subgraphs.
  explicit Names(const Graph& graph);

  /// `wish` itself if it is free, and otherwise with a number after it.
  std::string fresh(const std::string& wish);
  bool contains(const std::string& name) const { return last_numbers_.contains(name); }

 private:
  void reserve(const Graph& graph);

  std::unordered_map<std::string, int> last_numbers_;
};

}  // namespace conrod::onnx
