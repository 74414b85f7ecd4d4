// What a lowering sees of its node.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lower/defect.h"
#include "lower/expr.h"

namespace conrod::onnx {
struct Attribute;
struct Graph;
struct Node;
}  // namespace conrod::onnx

namespace conrod::lower {

class Scope;

/// Thrown by a lowering that must wait for a run. It is then tried again with every input's shape
/// known, and the elements of the `inspected` inputs too.
struct Postponed {
  std::vector<int> inspected;
};

class Call {
 public:
  Call(Scope& scope, const onnx::Node& node, Exprs inputs);

  Scope& scope() const { return scope_; }
  const onnx::Node& node() const { return node_; }
  const std::string& node_type() const;
  ir::Builder& builder() const;
  /// The version of the default domain.
  int64_t opset() const;
  /// Tells the user, once for the whole model, of a rule that it breaks harmlessly.
  void tolerate(const std::string& breach) const;
  /// These fail if the node uses a variant that has no lowering.
  void refuse_attribute(std::string_view name) const;
  void refuse_input(int i, std::string_view what) const;

  // Inputs and outputs.

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has(int i) const { return i < input_count() && inputs_[i]; }
  /// A tensor, a sequence or an optional.
  Expr datum(int i) const;
  /// A tensor of known rank.
  Expr input(int i);
  /// Null if it was left out.
  Expr optional(int i) { return has(i) ? input(i) : Expr(); }
  Exprs inputs();
  /// A tensor of one element, with rank 0.
  Expr scalar(int i) { return reshape(input(i), {}); }
  int output_count() const;
  bool wants(int output) const;

  // What must be known of the inputs. Where it is not yet, these postpone the node.

  /// The elements of an integer input. Those that depend on data become symbols within `bounds`.
  Dims sizes(int i, ir::Interval bounds = {});
  Dim size(int i, ir::Interval bounds = {});
  Shape known_ints(int i);
  int64_t known_int(int i);
  std::vector<double> known_reals(int i);
  int64_t known(const Dim& dim);
  [[noreturn]] void postpone();

  // Attributes. One that has no default must be there.

  /// Null if it is absent. Fails if the node has what looks like a misspelling of it.
  const onnx::Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  /// Between 1 and 2^31.
  int64_t positive(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  float real(std::string_view name, std::optional<float> otherwise = {}) const;
  std::string text(std::string_view name, const char* otherwise = nullptr) const;
  /// The position among `choices` of a text, which is the first of them by default.
  int choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// Lists are empty by default.
  Shape integers(std::string_view name) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  const onnx::Graph& graph(std::string_view name) const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  /// The attribute "axis", counted from the front.
  int axis(int rank, std::optional<int64_t> otherwise = {}) const;

  /// Integers that later opsets take as input `i`, and earlier ones as an attribute.
  std::optional<Shape> ints_from(int i, std::string_view name);
  std::optional<Dims> sizes_from(int i, std::string_view name, ir::Interval bounds = {});

 private:
  const Tensor& known_tensor(int i);

  Scope& scope_;
  const onnx::Node& node_;
  Exprs inputs_;
  /// The inputs whose elements the lowering asked for and could not be told.
  std::vector<int> unknown_;
};

/// Counts an axis from the front, where a negative one counts from the end.
int checked_axis(int64_t axis, int rank);
/// Keeps their order, and fails if one is named twice.
Axes checked_axes(const Shape& axes, int rank);

/// What is known of each element of an integer tensor of static shape.
std::vector<std::optional<Dim>> partly_known(ir::Value integers);

constexpr ir::Interval kSizeBounds = {0, ir::kMaxSize};

}  // namespace conrod::lower
