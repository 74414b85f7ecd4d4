#include "tools/rewrite/draft.h"

#include <algorithm>

#include "reference/evaluate.h"

namespace conrod::tools::rewrite {

int64_t default_opset(const onnx::Model& model) {
  const auto found = model.opsets.find("");
  return found != model.opsets.end() ? found->second : 0;
}

void allow_unlisted_weights(onnx::Model& model) {
  model.ir_version = std::max(model.ir_version, kFirstWithUnlistedWeights);
}

void tell_nodes_apart(onnx::Graph& graph) {
  onnx::Names names;
  for (onnx::Node& node : graph.nodes) {
    if (!node.name.empty()) node.name = names.fresh(node.name);
    onnx::edit_subgraphs(node, &tell_nodes_apart);
  }
}

bool is(const onnx::Node& node, std::string_view op_type) {
  return node.domain.empty() && node.op_type == op_type;
}

bool is_any(const onnx::Node& node, std::initializer_list<std::string_view> op_types) {
  return node.domain.empty() && std::ranges::find(op_types, node.op_type) != op_types.end();
}

std::string input_of(const onnx::Node& node, size_t i) {
  return i < node.inputs.size() ? node.inputs[i] : "";
}

onnx::Node cast_node(const std::string& from, const std::string& to, DType dtype) {
  return {.op_type = "Cast",
          .inputs = {from},
          .outputs = {to},
          .attributes = {{"to", {static_cast<int64_t>(dtype)}}}};
}

const lower::Fact* Draft::fact(const std::string& name) const {
  const auto found = ledger_.known.find(name);
  return found != ledger_.known.end() ? &found->second : nullptr;
}

const ir::Type* Draft::type(const std::string& name) const {
  const lower::Fact* known = fact(name);
  return known != nullptr && known->type.is_tensor() ? &known->type : nullptr;
}

const Tensor* Draft::constant(const std::string& name) const {
  const lower::Fact* known = fact(name);
  return known != nullptr && known->constant ? &*known->constant : nullptr;
}

std::optional<Shape> Draft::known_ints(const std::string& name) const {
  const Tensor* tensor = constant(name);
  if (tensor == nullptr || !is_integer(tensor->dtype())) return std::nullopt;
  const Tensor wide = reference::convert(*tensor, DType::Int64);
  return Shape(wide.values<int64_t>().begin(), wide.values<int64_t>().end());
}

std::optional<Shape> Draft::ints_from(const onnx::Node& node, size_t i,
                                      std::string_view name) const {
  if (!input_of(node, i).empty()) return known_ints(node.inputs[i]);
  return attribute(node, name, Shape());
}

const onnx::Node* Draft::maker(const std::string& name) const {
  const auto found = makers_.find(name);
  return found != makers_.end() ? found->second : nullptr;
}

const onnx::Node* Draft::sole_maker(const std::string& name) const {
  const onnx::Node* node = maker(name);
  return node != nullptr && node->outputs.size() == 1 && uses(name) <= 1 ? node : nullptr;
}

int Draft::uses(const std::string& name) const {
  const auto found = uses_.find(name);
  return found != uses_.end() ? found->second : 0;
}

std::string Draft::add(const std::string& op_type, Strings inputs, onnx::Attributes attributes) {
  std::string name = ledger_.names.fresh(stem_ + "/" + op_type);
  keep({.name = name,
        .op_type = op_type,
        .inputs = std::move(inputs),
        .outputs = {name},
        .attributes = std::move(attributes)});
  return name;
}

std::string Draft::add(onnx::Node node) {
  node.outputs = {ledger_.names.fresh(stem_ + "/" + node.op_type)};
  keep(std::move(node));
  return nodes_.back().outputs[0];
}

std::string Draft::add(Tensor value) {
  std::string name = ledger_.names.fresh(stem_ + "/constant");
  keep(onnx::Initializer{name, std::move(value)});
  return name;
}

std::string Draft::ints(const Shape& values) {
  return add(Tensor::of({std::ssize(values)}, values));
}

std::string Draft::number(double value, DType dtype) {
  return add(reference::convert(Tensor::scalar(value), dtype));
}

std::string Draft::cast(const std::string& x, DType to) {
  return add("Cast", {x}, {{"to", {static_cast<int64_t>(to)}}});
}

std::string Draft::reshape(const std::string& x, const Shape& shape) {
  return opset() >= 5 ? add("Reshape", {x, ints(shape)})
                      : add("Reshape", {x}, {{"shape", {shape}}});
}

std::string Draft::transpose(const std::string& x, const Shape& order) {
  return std::ranges::is_sorted(order) ? x : add("Transpose", {x}, {{"perm", {order}}});
}

std::string Draft::with_axes(const std::string& op_type, const std::string& x, const Shape& axes,
                             int64_t input_since, onnx::Attributes attributes) {
  if (axes.empty()) return x;
  if (opset() >= input_since) return add(op_type, {x, ints(axes)}, std::move(attributes));
  attributes["axes"] = {axes};
  return add(op_type, {x}, std::move(attributes));
}

std::string Draft::unsqueeze(const std::string& x, const Shape& axes) {
  return with_axes("Unsqueeze", x, axes, 13);
}

std::string Draft::squeeze(const std::string& x, const Shape& axes) {
  return with_axes("Squeeze", x, axes, 13);
}

std::string Draft::reduce(const std::string& op_type, const std::string& x, const Shape& axes,
                          bool keep) {
  return with_axes(op_type, x, axes, op_type == "ReduceSum" ? 13 : 18,
                   {{"keepdims", {static_cast<int64_t>(keep)}}});
}

std::string Draft::sizes(const std::string& x, const Shape& axes) {
  return add("Gather", {add("Shape", {x}), ints(axes)});
}

std::string Draft::concat(const Strings& parts) {
  return parts.size() == 1 ? parts[0] : add("Concat", parts, {{"axis", {int64_t{0}}}});
}

void Draft::keep(onnx::Node node) {
  const onnx::Node& kept = nodes_.emplace_back(std::move(node));
  for (const std::string& name : kept.outputs) {
    if (!name.empty()) makers_[name] = &kept;
  }
}

void Draft::keep(onnx::Initializer initializer) {
  lower::Fact& known = ledger_.known[initializer.name];
  known.type = ir::Type::of(initializer.value);
  known.constant = initializer.value;
  initializers_.push_back(std::move(initializer));
}

void Draft::move_into(onnx::Graph& graph) {
  std::ranges::move(nodes_, std::back_inserter(graph.nodes));
  std::ranges::move(initializers_, std::back_inserter(graph.initializers));
  nodes_.clear();
  initializers_.clear();
  makers_.clear();
}

}  // namespace conrod::tools::rewrite
