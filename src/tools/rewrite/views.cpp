// Rules for the nodes that only move elements.
#include <algorithm>
#include <numeric>

#include "tools/rewrite/rules.h"

namespace conrod::tools::rewrite {
namespace {

using ir::Dims;

/// Empty if it is not known.
Shape permutation(const Draft& draft, const onnx::Node& node) {
  const ir::Type* x = draft.type(node.inputs[0]);
  Shape reversed(x != nullptr ? x->rank() : 0);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  Shape order = attribute(node, "perm", reversed);
  for (int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
  return order;
}

/// Whether the node gives all the elements of its first input, in their order.
bool is_view(const Draft& draft, const onnx::Node& node) {
  if (!is_any(node,
              {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Gather", "Expand"})) {
    return false;
  }
  const ir::Type* x = draft.type(node.inputs[0]);
  const ir::Type* y = draft.type(node.outputs[0]);
  if (x == nullptr || y == nullptr) return false;
  if (is(node, "Transpose")) {
    Shape order = permutation(draft, node);
    std::erase_if(order, [&](int64_t axis) { return x->shape[axis] == 1; });
    return std::ranges::is_sorted(order);
  }
  if (is(node, "Gather")) {
    const auto axis = attribute<int64_t>(node, "axis", 0);
    return x->shape[axis < 0 ? axis + x->rank() : axis] == 1 &&
           draft.known_ints(node.inputs[1]) == Shape{0};
  }
  return !is(node, "Expand") || ir::product(x->shape) == ir::product(y->shape);
}

/// A constant shape that gives the node's result from `x`.
std::optional<Shape> shape_from(const Draft& draft, const std::string& x, const onnx::Node& node) {
  const lower::Fact* given = is(node, "Reshape") ? draft.fact(input_of(node, 1)) : nullptr;
  const Dims sizes = given != nullptr ? given->sizes.value_or(Dims()) : Dims();
  const auto open = std::ranges::find(sizes, ir::Dim(-1));
  return constant_shape(draft.type(x)->shape, draft.type(node.outputs[0])->shape,
                        open != sizes.end() ? open - sizes.begin() : -1);
}

/// The start, end and step on each axis that a Slice names.
using Ranges = std::map<int64_t, std::array<int64_t, 3>>;

std::optional<Ranges> ranges_of(const Draft& draft, const onnx::Node& node) {
  const ir::Type* x = is(node, "Slice") ? draft.type(node.inputs[0]) : nullptr;
  if (x == nullptr) return std::nullopt;
  const auto starts = draft.ints_from(node, 1, "starts");
  const auto ends = draft.ints_from(node, 2, "ends");
  const auto axes = draft.ints_from(node, 3, "axes");
  const auto steps = draft.ints_from(node, 4, "steps");
  if (!starts || !ends || !axes || !steps) return std::nullopt;
  Ranges ranges;
  for (int64_t i = 0; i < std::ssize(*starts); ++i) {
    const int64_t axis = axes->empty() ? i : (*axes)[i];
    ranges[axis < 0 ? axis + x->rank() : axis] = {(*starts)[i], (*ends)[i],
                                                  steps->empty() ? 1 : (*steps)[i]};
  }
  return ranges;
}

}  // namespace

std::optional<Shape> constant_shape(const Dims& from, const Dims& to, int64_t open_axis) {
  const auto is_free = [](const ir::Dim& dim) { return !dim.is_constant(); };
  Shape shape;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0) return std::nullopt;
    const bool is_copied = is_free(to[axis]) && axis < from.size() && from[axis] == to[axis];
    shape.push_back(is_copied ? 0 : is_free(to[axis]) ? -1 : to[axis].value());
  }
  const int64_t open = std::ranges::count(shape, -1);
  // Beside a free size that comes to 0, nothing says what -1 stands for.
  const bool fails_if_empty = open == 1 && std::ranges::count(shape, 0) > 0;
  if (open > 1 || (fails_if_empty && (open_axis < 0 || shape[open_axis] != -1)))
    return std::nullopt;
  return shape;
}

std::string merge_views(Draft& draft, const onnx::Node& node) {
  if (!is_view(draft, node)) return "";
  const Dims& wanted = draft.type(node.outputs[0])->shape;
  std::string source = node.inputs[0];
  std::optional<Shape> shape;
  if (is(node, "Reshape") && node.inputs.size() > 1 && draft.constant(node.inputs[1]) == nullptr) {
    shape = shape_from(draft, source, node);
  }
  bool frees_nodes = true;
  for (std::string x = source; draft.type(x)->shape != wanted;) {
    const onnx::Node* before = draft.maker(x);
    if (before == nullptr || !is_view(draft, *before)) {
      return shape ? draft.reshape(source, *shape) : "";
    }
    frees_nodes &= draft.sole_maker(x) != nullptr;
    x = before->inputs[0];
    const std::optional<Shape> direct = shape_from(draft, x, node);
    if ((direct && frees_nodes) || draft.type(x)->shape == wanted) {
      source = x;
      shape = direct;
    }
  }
  return source;
}

std::string merge_transposes(Draft& draft, const onnx::Node& node) {
  const onnx::Node* before = is(node, "Transpose") ? draft.maker(node.inputs[0]) : nullptr;
  if (before == nullptr || !is(*before, "Transpose")) return "";
  const Shape first = permutation(draft, *before);
  Shape order = permutation(draft, node);
  if (order.empty() || first.size() != order.size()) return "";
  for (int64_t& axis : order) axis = first.at(axis);
  return draft.transpose(before->inputs[0], order);
}

std::string merge_slices(Draft& draft, const onnx::Node& node) {
  const onnx::Node* before = is(node, "Slice") ? draft.sole_maker(node.inputs[0]) : nullptr;
  if (before == nullptr || draft.opset() < 10) return "";
  std::optional<Ranges> ranges = ranges_of(draft, *before);
  std::optional<Ranges> more = ranges_of(draft, node);
  if (!ranges || !more) return "";
  ranges->merge(*more);
  if (!more->empty()) return "";
  std::array<Shape, 3> columns;
  Shape axes;
  for (const auto& [axis, range] : *ranges) {
    axes.push_back(axis);
    for (size_t i = 0; i < range.size(); ++i) columns[i].push_back(range[i]);
  }
  return draft.add("Slice", {before->inputs[0], draft.ints(columns[0]), draft.ints(columns[1]),
                             draft.ints(axes), draft.ints(columns[2])});
}

std::string fix_expanded_shape(Draft& draft, const onnx::Node& node) {
  if (!is(node, "Expand") || draft.constant(node.inputs[1]) != nullptr) return "";
  const ir::Type* x = draft.type(node.inputs[0]);
  const ir::Type* y = draft.type(node.outputs[0]);
  if (x == nullptr || y == nullptr) return "";
  Shape shape(y->rank(), 1);
  for (int back = 1; back <= y->rank(); ++back) {
    const ir::Dim& size = y->shape.end()[-back];
    if (back <= x->rank() && x->shape.end()[-back] == size) continue;
    if (!size.is_constant()) return "";
    shape.end()[-back] = size.value();
  }
  return draft.add("Expand", {node.inputs[0], draft.ints(shape)});
}

}  // namespace conrod::tools::rewrite
