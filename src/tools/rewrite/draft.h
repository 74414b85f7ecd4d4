// A graph in the making, and the driver of the rules that make it.
#pragma once

#include <deque>
#include <string>

#include "base/function_ref.h"
#include "lower/facts.h"
#include "onnx/editing.h"

namespace conrod::tools::rewrite {

using Strings = std::vector<std::string>;
using Known = std::unordered_map<std::string, lower::Fact>;

/// What the graphs of one model share while they are rewritten.
struct Ledger {
  int64_t opset = 0;
  onnx::Names names;
  Known known;
};

int64_t default_opset(const onnx::Model& model);

/// From this version of the format on, an initializer need not be an input too.
constexpr int64_t kFirstWithUnlistedWeights = 4;
void allow_unlisted_weights(onnx::Model& model);

/// ONNX Runtime refuses a graph in which two nodes have one name, as the trips of a loop would.
void tell_nodes_apart(onnx::Graph& graph);

/// Of the default domain.
bool is(const onnx::Node& node, std::string_view op_type);
bool is_any(const onnx::Node& node, std::initializer_list<std::string_view> op_types);

template <class T>
T attribute(const onnx::Node& node, std::string_view name, T otherwise) {
  const auto found = node.attributes.find(name);
  const T* value = found != node.attributes.end() ? std::get_if<T>(&found->second.value) : nullptr;
  return value != nullptr ? *value : otherwise;
}

/// Empty if it was left out.
std::string input_of(const onnx::Node& node, size_t i);

onnx::Node cast_node(const std::string& from, const std::string& to, DType dtype);

class Draft {
 public:
  explicit Draft(Ledger& ledger) : ledger_(ledger) {}

  int64_t opset() const { return ledger_.opset; }

  // What is known of a tensor. Each gives null if that is not known.

  const lower::Fact* fact(const std::string& name) const;
  const ir::Type* type(const std::string& name) const;
  const Tensor* constant(const std::string& name) const;
  std::optional<Shape> known_ints(const std::string& name) const;
  /// Integers that later opsets take as input `i`, and earlier ones as an attribute.
  std::optional<Shape> ints_from(const onnx::Node& node, size_t i, std::string_view name) const;
  const onnx::Node* maker(const std::string& name) const;
  /// Its maker, if that would be dead without the node at hand.
  const onnx::Node* sole_maker(const std::string& name) const;
  int uses(const std::string& name) const;

  // Each adds to the graph, and gives the name of the result.

  std::string add(const std::string& op_type, Strings inputs, onnx::Attributes attributes = {});
  /// A changed copy of a node, with one new output.
  std::string add(onnx::Node node);
  std::string add(Tensor value);
  std::string ints(const Shape& values);
  std::string number(double value, DType dtype);
  std::string cast(const std::string& x, DType to);
  std::string reshape(const std::string& x, const Shape& shape);
  std::string transpose(const std::string& x, const Shape& order);
  std::string unsqueeze(const std::string& x, const Shape& axes);
  std::string squeeze(const std::string& x, const Shape& axes);
  std::string reduce(const std::string& op_type, const std::string& x, const Shape& axes,
                     bool keep);
  /// A vector with the sizes of some of its axes.
  std::string sizes(const std::string& x, const Shape& axes);
  /// Along the first axis.
  std::string concat(const Strings& parts);

  /// Takes a node as it is.
  void keep(onnx::Node node);
  void keep(onnx::Initializer initializer);
  /// Names of what is added from now on start with this.
  void set_stem(std::string stem) { stem_ = std::move(stem); }
  /// Moves the nodes and initializers to the end of those of `graph`.
  void move_into(onnx::Graph& graph);

 private:
  friend class Sweep;

  std::string with_axes(const std::string& op_type, const std::string& x, const Shape& axes,
                        int64_t input_since, onnx::Attributes attributes = {});

  Ledger& ledger_;
  std::string stem_;
  /// A deque, so that rules can hold on to nodes while they add more.
  std::deque<onnx::Node> nodes_;
  std::vector<onnx::Initializer> initializers_;
  std::unordered_map<std::string, const onnx::Node*> makers_;
  std::unordered_map<std::string, int> uses_;
};

/// Gives the name of a better way to compute the node's first output, or an empty one. It may add
/// to the draft but changes no node, and the driver drops whatever is then unused.
using Rule = FunctionRef<std::string(Draft& draft, const onnx::Node& node)>;

/// Offers each node of `graph`, but not of its subgraphs, to `rule`. True if it ever applied.
bool sweep(onnx::Graph& graph, Ledger& ledger, Rule rule);

}  // namespace conrod::tools::rewrite
