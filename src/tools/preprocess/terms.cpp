#include "tools/preprocess/terms.h"

#include "base/text.h"
#include "reference/evaluate.h"

namespace conrod::tools {
namespace {

Term add_node(std::vector<onnx::Node>* nodes, onnx::Node node, DType dtype) {
  const std::string name = fmt::format("{}_{}", node.op_type, nodes->size());
  node.outputs = {name};
  nodes->push_back(std::move(node));
  return {nodes, name, dtype};
}

Term with_type(Term term, DType dtype) {
  term.dtype = dtype;
  return term;
}

}  // namespace

Term operation(const std::string& type, const std::vector<Term>& inputs,
               onnx::Attributes attributes) {
  onnx::Node node = {.op_type = type, .attributes = std::move(attributes)};
  for (const Term& input : inputs) node.inputs.push_back(input.name);
  return add_node(inputs.front().nodes, std::move(node), inputs.front().dtype);
}

Term constant(const Term& beside, const Tensor& value) {
  return add_node(beside.nodes, {.op_type = "Constant", .attributes = {{"value", {value}}}},
                  value.dtype());
}

Term integers(const Term& beside, const Shape& values) {
  return constant(beside, Tensor::of({std::ssize(values)}, values));
}

Term like(const Term& other, double number) {
  return constant(other, reference::convert(Tensor::scalar(number), other.dtype));
}

Term cast(const Term& x, DType dtype) {
  if (x.dtype == dtype) return x;
  return with_type(operation("Cast", {x}, {{"to", {static_cast<int64_t>(dtype)}}}), dtype);
}

Term unsqueeze(const Term& x, int64_t axis) {
  return operation("Unsqueeze", {x, integers(x, {axis})});
}

Term gather(const Term& x, int64_t axis, const Term& indices) {
  return operation("Gather", {x, indices}, {{"axis", {axis}}});
}

Term sum(const Term& x, int64_t axis) {
  return operation("ReduceSum", {x, integers(x, {axis})}, {{"keepdims", {int64_t{0}}}});
}

Term where(const Term& condition, const Term& then, const Term& otherwise) {
  return with_type(operation("Where", {condition, then, otherwise}), then.dtype);
}

Term range(const Term& count) {
  return operation("Range", {like(count, 0), count, like(count, 1)});
}

Term transpose(const Term& x, std::string_view from, std::string_view to) {
  if (from == to) return x;
  Shape order;
  for (const char letter : to) order.push_back(static_cast<int64_t>(from.find(letter)));
  return operation("Transpose", {x}, {{"perm", {order}}});
}

Term operator<(const Term& a, double b) {
  return with_type(operation("Less", {a, like(a, b)}), DType::Bool);
}

Term equal(const Term& a, const Term& b) {
  return with_type(operation("Equal", {a, b}), DType::Bool);
}

}  // namespace conrod::tools
