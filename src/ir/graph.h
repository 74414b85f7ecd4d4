#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "ir/op.h"

namespace conrod::ir {

/// A node of the model as the user wrote it.
struct Source {
  std::string name;
  std::string op_type;
  /// Counted from 1 within its graph, which has `graph_size` nodes.
  int number = 0;
  int graph_size = 0;
};
/// For example "node '/head/Gemm' (Gemm, node 212 of 340)".
std::string to_string(const Source& source);

/// The source nodes that a core node does work for. It follows the node through every rewrite.
using Origins = std::vector<std::shared_ptr<const Source>>;
/// Adds those of `more` that `origins` lacks, up to a limit.
void merge_origins(Origins& origins, const Origins& more);
/// Throws `message` as an error of the first of `origins`.
[[noreturn]] void fail_at(const Origins& origins, std::string_view message);

struct Node;

/// One output of a node.
struct Value {
  Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  auto operator<=>(const Value&) const = default;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Dims& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  /// A negative axis counts from the end.
  const Dim& dim(int axis) const { return shape().at(axis < 0 ? axis + rank() : axis); }

  /// The operation that gives it, if that is a `T`.
  template <class T>
  const T* from() const;
  /// Its elements, if it is a Constant.
  const Tensor* constant() const;
};
using Values = std::vector<Value>;

struct Node {
  Op op;
  Values inputs;
  std::vector<Type> types;
  Origins origins;
  /// The symbols that are bound by running this node.
  std::vector<std::string> defines;
  /// One entry for each use of an output by a node.
  std::vector<Node*> users;

  Value output(int index = 0) { return {this, index}; }
  Values outputs();
  /// The symbols that must be bound before it runs.
  Symbols needed_symbols() const;
};

inline const Type& Value::type() const { return node->types[index]; }

template <class T>
const T* Value::from() const {
  return node->op.as<T>();
}

inline const Tensor* Value::constant() const {
  const auto* op = from<op::Constant>();
  return op != nullptr ? &op->value : nullptr;
}

/// Whether it is a convolution or a product of UInt8 by Int8, whose sums are Int32.
inline bool multiplies_bytes(const Node& node) {
  return node.op.is<op::Conv, op::MatMul>() && node.inputs[0].dtype() == DType::UInt8 &&
         node.inputs[1].dtype() == DType::Int8;
}

/// What the graphs of one model have used up between them, and what they may.
struct Ledger {
  int64_t symbols = 0;
  /// Those that a builder was asked for, whether or not it added them.
  int64_t operations = 0;
  int64_t most_operations = INT64_MAX;
  int64_t folded_bytes = 0;
  int64_t weight_bytes = 0;
};

/// Nodes in an order in which they can run. Add to it through a `Builder`.
class Graph {
 public:
  using Position = std::list<Node>::iterator;

  /// Graphs that nest share a ledger: pass the enclosing one.
  explicit Graph(const Graph* enclosing = nullptr);
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  std::list<Node> nodes;
  Values inputs;
  Values outputs;

  /// A symbol that no other part of the model uses.
  Dim fresh_symbol(Interval bounds = {0, kMaxSize}) const;

  Ledger& ledger() const { return *ledger_; }

  bool is_output(Value value) const;
  /// The uses of `value` by nodes and as an output.
  int use_count(Value value) const;
  void replace_uses(Value old_value, Value new_value);
  /// Drops the nodes that no output needs. Inputs and requirements stay.
  void remove_dead_nodes();

  /// The symbols that it uses and none of its nodes binds.
  Symbols free_symbols() const;

 private:
  std::shared_ptr<Ledger> ledger_;
};

/// The first node for which `holds`, in subgraphs too, or null.
const Node* any_node(const Graph& graph, FunctionRef<bool(const Node&)> holds);

/// The graph as text, one node to a line.
std::string to_string(const Graph& graph);

}  // namespace conrod::ir
