// The driver that applies rules to a graph.
#pragma once

#include <optional>
#include <unordered_set>

#include "base/function_ref.h"
#include "ir/builder.h"
#include "ir/flat_map.h"

namespace conrod::passes {

using ir::Dim;
using ir::Dims;
using ir::Fn;
using ir::Node;
using ir::Value;
using ir::Values;
namespace op = ir::op;

class Rewriter;

/// Gives a better way to compute `value`, or nothing. It should add no node unless it succeeds.
using Rewrite = FunctionRef<Value(Rewriter& rewriter, Value value)>;

/// One sweep over a graph, and the builder through which rules add nodes before the current one.
class Rewriter : public ir::Builder {
 public:
  explicit Rewriter(ir::Graph& graph);

  /// Merges twins, folds what can be folded and offers each other node with one result to
  /// `rewrite`. True if anything changed.
  bool sweep(Rewrite rewrite);
  /// A part of a sweep. It starts `left` nodes before the end, and stops once it has folded more
  /// than `most_bytes`, so that the constants that it replaced are let go. It updates `left`.
  bool sweep_on(Rewrite rewrite, size_t& left, int64_t most_bytes);

  /// The nodes that use `value` and have not been replaced, once for each use.
  std::vector<Node*> users(Value value) const;
  /// The node that uses `value`, if nothing else does and it is no output.
  Node* only_user(Value value) const;
  /// Whether `node` comes after the current one, so that a new value may take its place.
  bool lies_ahead(const Node& node);

  /// For a rule that replaces other values beside the one it is given. What `new_value` is made of
  /// inherits the origins of the nodes that fall out of use. False if the shapes are not provably
  /// equal, and then nothing is replaced.
  bool replace(Value old_value, Value new_value);

 private:
  void visit(Node& node, Rewrite rewrite);
  bool replace_all(Node& node, const Values& values);
  bool is_unused(const Node& node) const;
  std::vector<Node*> retire(Node& node);
  void revive(Node& node);
  void bequeath(const std::vector<Node*>& retired, Node& replacement);

  ir::Graph::Position current_;
  /// The node before those that the current rule has added, or the end.
  ir::Graph::Position before_added_;
  bool changed_ = false;
  /// Made when it is first asked for, which saves most sweeps a walk over the graph.
  std::optional<ir::NodeSet> ahead_;
  /// Out of use, but in the graph until the sweep ends.
  std::unordered_set<const Node*> retired_;
};

/// Sweeps until nothing changes.
void rewrite_fully(ir::Graph& graph, Rewrite rewrite);

/// Puts a changed copy in the place of each subgraph that a node of `graph` holds.
void change_subgraphs(ir::Graph& graph, FunctionRef<void(ir::Graph&)> change);

}  // namespace conrod::passes
