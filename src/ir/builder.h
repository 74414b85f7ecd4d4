#pragma once

#include <optional>
#include <string>

#include "ir/flat_map.h"
#include "ir/graph.h"

namespace conrod::ir {

class Builder;

/// Gives an operation's results without adding it, where they follow from what is already known.
using Folder = std::optional<Values> (*)(Builder& builder, const Op& op, const Values& inputs,
                                         const std::vector<Type>& types);

/// Adds nodes to a graph. It infers their types, records what their sizes must satisfy, drops
/// views that change nothing, reuses a node that it has already added, and asks its folder first.
///
/// Do not use a builder after nodes were removed from its graph.
class Builder {
 public:
  explicit Builder(Graph& graph, Folder folder = nullptr);

  Graph& graph() const { return graph_; }
  Folder folder() const { return folder_; }

  /// Later nodes carry these origins.
  void set_origins(Origins origins) { origins_ = std::move(origins); }
  const Origins& origins() const { return origins_; }
  /// Later nodes go before `position`, which may only move forward. It starts at the end.
  void set_position(Graph::Position position) { position_ = position; }
  /// Offers a node that lies before the position for reuse. Gives its twin if it has one.
  Node* remember(Node& node);

  /// `defines` names the symbols that the node binds. The results' types are the ones to go by: a
  /// node that folds gives known sizes in place of those symbols.
  Values add(const Op& op, const Values& inputs, std::vector<std::string> defines = {});
  /// For an operation with one result.
  Value operator()(const Op& op, const Values& inputs = {}) { return add(op, inputs).at(0); }

  /// Appends an input to the graph. It binds the symbols in `defines`.
  Value input(const Type& type, std::vector<std::string> defines = {});
  Value constant(Tensor value) { return (*this)(op::Constant{std::move(value)}); }
  /// A scalar of any numeric type.
  Value scalar(double value, DType dtype);
  /// An Int64 scalar.
  Value size(const Dim& value) { return (*this)(op::Sizes{DType::Int64, {}, {value}}); }
  /// An Int64 vector.
  Value sizes(const Dims& values);
  /// The elements of an integer tensor of static shape. Those that only a run can tell become
  /// fresh symbols within `bounds`.
  Dims read_sizes(Value integers, Interval bounds = {});
  void require(const Dim& a, op::Require::Relation relation, const Dim& b, std::string message);

  Value map(Fn fn, const Values& operands) { return (*this)(op::Map{fn}, operands); }
  /// `fn(x, value)`, with the value in the type of `x`.
  Value map(Fn fn, Value x, double value) { return map(fn, {x, scalar(value, x.dtype())}); }
  Value cast(Value x, DType to) { return (*this)(op::Map{Fn::Cast, to}, {x}); }

  Value reshape(Value x, Dims shape) { return (*this)(op::Reshape{std::move(shape)}, {x}); }
  Value transpose(Value x, Axes order) { return (*this)(op::Transpose{std::move(order)}, {x}); }
  /// Swaps the last two axes.
  Value transpose_matrix(Value x);
  Value broadcast(Value x, Dims shape) { return (*this)(op::Broadcast{std::move(shape)}, {x}); }
  Value slice(Value x, int axis, const Dim& start, const Dim& size, int64_t step = 1);
  Value concat(const Values& parts, int axis) { return (*this)(op::Concat{axis}, parts); }
  Value reduce(op::Reduce::Kind kind, Value x, Axes axes);
  Value matmul(Value a, Value b) { return (*this)(op::MatMul{}, {a, b}); }

 private:
  /// Null if no node has that identity.
  Node* twin_of(std::string_view key) const;
  /// Files `node` under `key`, unless another has it. Gives the one that has it now.
  Node* file(std::string_view key, Node* node);
  Node& insert(Node node);

  Graph& graph_;
  Folder folder_;
  Origins origins_;
  Graph::Position position_;
  /// By the digest of their identity: a string for each node would scatter the heap.
  FlatMap<Digest, Node*> known_;
};

/// The elements of a Sizes, or of a small integer or Bool Constant.
std::optional<Dims> known_sizes(Value value);

/// Adds the nodes of `graph` through `builder`, with `inputs` for its inputs, and gives its
/// outputs. Symbols are replaced by `substitution` and by what `inputs` show; those that the graph
/// binds itself are made afresh, so a graph can be inlined many times.
Values inline_graph(Builder& builder, const Graph& graph, const Values& inputs,
                    Substitution substitution = {});

/// A copy of `graph` with some symbols fixed, and folded anew.
Graph specialise(const Graph& graph, const Substitution& substitution, Folder folder);

}  // namespace conrod::ir
