// Work that can be done once, on the weights of a convolution or a product.
#include <algorithm>
#include <cmath>

#include "passes/rules.h"

namespace conrod::passes {
namespace {

/// A convolution or a product with constant weights, and the bias after it.
struct Layer {
  Value product;
  /// The axis of the output channels, in the result and in the weights.
  int axis;
  int weight_axis;
  Value bias;

  Value weights() const { return input_of(product, 1); }
  const Dim& channels() const { return product.dim(axis); }

  /// Whether `value` is a constant with one number for each channel, or one for all.
  bool is_per_channel(Value value) const {
    if (value.constant() == nullptr || value.rank() > product.rank()) return false;
    const int64_t count = value.constant()->count();
    const int back = product.rank() - axis;
    return count == 1 || (value.rank() >= back && value.dim(-back) == count && channels() == count);
  }

  /// A vector of channels, as an operand of a Map on a tensor whose axis `along` holds them.
  static Value align(Rewriter& b, Value vector, Value tensor, int along) {
    Dims shape(tensor.rank() - along, 1);
    shape[0] = ir::product(vector.shape());
    return b.reshape(vector, shape);
  }
};

std::optional<Layer> bare_layer(Value value) {
  const ir::Op& op = value.node->op;
  if (!op.is<op::Conv, op::ConvTranspose, op::MatMul, op::CodedMatMul>()) return std::nullopt;
  const Value weights = input_of(value, 1);
  if (weights.constant() == nullptr) return std::nullopt;
  if (op.is<op::Conv>()) return Layer{value, 1, 0};
  if (op.is<op::MatMul, op::CodedMatMul>())
    return Layer{value, value.rank() - 1, weights.rank() - 1};
  return op.as<op::ConvTranspose>()->groups == 1 ? std::optional(Layer{value, 1, 1}) : std::nullopt;
}

/// The layer's weights after `map`, which multiplies or divides each channel's by its `scale`.
Value scaled_weights(Rewriter& b, const Layer& layer, const ir::Op& map, Value scale) {
  const Value weights = layer.weights();
  const Value factors = Layer::align(b, scale, weights, layer.weight_axis);
  const auto* coded = layer.product.from<op::CodedMatMul>();
  if (coded == nullptr) return b(map, {weights, factors});
  const int64_t rows = coded->block_words();
  const Value blocks = b.reshape(weights, {weights.dim(0) / rows, rows, weights.dim(1)});
  const Value scales = b(op::Map{Fn::Bitcast, DType::Float32}, {b.slice(blocks, 1, 0, 1)});
  const Value changed = b(op::Map{Fn::Bitcast, DType::UInt32}, {b(map, {scales, factors})});
  return b.reshape(b.concat({changed, b.slice(blocks, 1, 1, rows - 1)}, 1), weights.shape());
}

/// Adding a huge number rounds the other one, which some models do on purpose.
bool is_moderate_bias(Value bias) {
  return std::ranges::all_of(bias.constant()->values<float>(),
                             [](float x) { return std::abs(x) < 1e4F; });
}

/// The layer that gives `value`, if it serves one user alone. In the narrow types, rounding the
/// new weights would cost too much.
std::optional<Layer> private_layer(Rewriter& b, Value value) {
  if (value.dtype() != DType::Float32 || b.only_user(value) == nullptr) return std::nullopt;
  if (!is_map(value, Fn::Add)) return bare_layer(value);
  std::optional<Layer> layer = bare_layer(input_of(value));
  if (!layer || b.only_user(layer->product) == nullptr) return std::nullopt;
  layer->bias = input_of(value, 1);
  return layer->is_per_channel(layer->bias) && is_moderate_bias(layer->bias) ? layer : std::nullopt;
}

/// A layer with what follows it, up to the value that a slice of a wider layer can stand for.
struct Branch {
  Layer layer;
  /// Maps with at most a scalar beside the value, such as those of a ReLU.
  Values activation;
  Value end;
};

bool is_activation(const Node& node, Value input) {
  return node.op.is<op::Map>() && node.inputs[0] == input && node.inputs.size() <= 2 &&
         (node.inputs.size() == 1 || (node.inputs[1].rank() == 0 && node.inputs[1].constant()));
}

std::optional<Branch> mergeable_branch(Rewriter& b, Value value) {
  // Slices that start at other channels would be too badly aligned for the fastest kernels.
  constexpr int64_t kAlignment = 8;
  const std::optional<Layer> layer = bare_layer(value);
  if (!layer || !layer->channels().is_multiple_of(kAlignment)) return std::nullopt;
  const auto* conv = value.from<op::Conv>();
  const bool pointwise = conv && conv->groups == 1 && element_count(conv->window.size) == 1;
  if (!pointwise && layer->weights().rank() != 2) return std::nullopt;

  Branch branch = {*layer, {}, value};
  Node* next = b.only_user(value);
  if (next && next->op.is<op::Map>() && is_map(next->output(), Fn::Add) &&
      layer->is_per_channel(next->inputs[1])) {
    branch.layer.bias = next->inputs[1];
    branch.end = next->output();
  }
  while ((next = b.only_user(branch.end)) != nullptr && is_activation(*next, branch.end)) {
    branch.activation.push_back(branch.end = next->output());
  }
  // Alone, it could be fused with that Map, or write straight into its final place.
  const auto does_better = [](const Node* user) { return user->op.is<op::Map, op::Concat>(); };
  if (b.graph().is_output(branch.end) || std::ranges::any_of(b.users(branch.end), does_better)) {
    return std::nullopt;
  }
  return branch;
}

bool are_alike(const Branch& a, const Branch& b) {
  const auto same_op = [](Value x, Value y) {
    return x.node->op.identity() == y.node->op.identity();
  };
  const auto same_map = [&](Value x, Value y) {
    return same_op(x, y) && (x.node->inputs.size() == 1 || same_op(input_of(x, 1), input_of(y, 1)));
  };
  return same_op(a.layer.product, b.layer.product) &&
         a.layer.weights().dtype() == b.layer.weights().dtype() &&
         std::ranges::equal(a.activation, b.activation, same_map);
}

/// A constant may lie after the node that is being rewritten; its copy lies before.
Value here(Rewriter& b, Value constant) { return b.constant(*constant.constant()); }

Value merge_branches(Rewriter& b, const std::vector<Branch>& branches) {
  const Layer& first = branches[0].layer;
  Values weights;
  Values biases;
  for (const Branch& branch : branches) {
    const Layer& layer = branch.layer;
    weights.push_back(here(b, layer.weights()));
    const Value bias = layer.bias ? here(b, layer.bias) : b.scalar(0, first.product.dtype());
    biases.push_back(b.broadcast(b.reshape(bias, {ir::product(bias.shape())}), {layer.channels()}));
  }
  Value merged =
      b(first.product.node->op, {input_of(first.product), b.concat(weights, first.weight_axis)});
  merged = b.map(Fn::Add, {merged, Layer::align(b, b.concat(biases, 0), merged, first.axis)});
  for (const Value& step : branches[0].activation) {
    Values operands = {merged};
    if (step.node->inputs.size() == 2) operands.push_back(here(b, input_of(step, 1)));
    merged = b(step.node->op, operands);
  }
  return merged;
}

}  // namespace

Value scale_into_weights(Rewriter& b, Value value) {
  if (!is_map(value, Fn::Mul) && !is_map(value, Fn::Div)) return {};
  const Value scale = input_of(value, 1);
  const std::optional<Layer> layer = private_layer(b, input_of(value));
  if (!layer || !layer->is_per_channel(scale)) return {};
  // Weights must stay within the range of the narrow floats in which they may be stored.
  const auto is_moderate = [&](float x) {
    return std::abs(is_map(value, Fn::Div) ? 1 / x : x) < 1e4F;
  };
  if (!std::ranges::all_of(scale.constant()->values<float>(), is_moderate)) return {};

  const ir::Op& op = value.node->op;
  const Value weights = scaled_weights(b, *layer, op, scale);
  const Value product = b(layer->product.node->op, {input_of(layer->product), weights});
  return layer->bias ? b.map(Fn::Add, {product, b(op, {layer->bias, scale})}) : product;
}

/// A weighted sum of tensors, written as the product of their stack and a column.
Value product_of_stack(Rewriter& b, Value value) {
  constexpr int64_t kMostParts = 8;
  const Value column = input_of(value, 1);
  const auto* transpose = input_of(value).from<op::Transpose>();
  const Value stack = transpose != nullptr ? input_of(input_of(value)) : input_of(value);
  const int axis = transpose != nullptr ? transpose->order.back() : stack.rank() - 1;
  const auto* concat = stack.from<op::Concat>();
  const Values& parts = stack.node->inputs;
  const auto is_layer = [&](Value part) { return part.dim(axis) == 1; };
  if (concat == nullptr || concat->axis != axis || value.dtype() != DType::Float32 ||
      column.shape() != Dims{std::ssize(parts), 1} || std::ssize(parts) > kMostParts ||
      !std::ranges::all_of(parts, is_layer)) {
    return {};
  }
  Value sum;
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    const Value term = b.map(Fn::Mul, {parts[i], b.reshape(b.slice(column, 0, i, 1), {})});
    sum = sum ? b.map(Fn::Add, {sum, term}) : term;
  }
  return transpose != nullptr ? b.transpose(sum, transpose->order) : sum;
}

Value merge_biases(Rewriter& b, Value value) {
  if (!is_map(value, Fn::Add)) return {};
  const Value shift = input_of(value, 1);
  const std::optional<Layer> layer = private_layer(b, input_of(value));
  if (!layer || !layer->bias || !layer->is_per_channel(shift) || !is_moderate_bias(shift))
    return {};
  return b.map(Fn::Add, {layer->product, b.map(Fn::Add, {layer->bias, shift})});
}

/// Layers that read one input become one wider layer, such as those for queries, keys and values.
Value merge_siblings(Rewriter& b, Value value) {
  const std::optional<Branch> first = mergeable_branch(b, value);
  if (!first) return {};
  std::vector<Branch> branches = {*first};
  for (Node* user : b.users(input_of(value))) {
    if (user->op.kind() != value.node->op.kind() || !b.lies_ahead(*user)) continue;
    const std::optional<Branch> branch = mergeable_branch(b, user->output());
    if (branch && user->inputs[0] == input_of(value) && are_alike(*first, *branch)) {
      branches.push_back(*branch);
    }
  }
  if (branches.size() < 2) return {};
  const Value merged = merge_branches(b, branches);
  Dim start = 0;
  for (const Branch& branch : branches) {
    b.replace(branch.end, b.slice(merged, branch.layer.axis, start, branch.layer.channels()));
    start = start + branch.layer.channels();
  }
  return {};
}

}  // namespace conrod::passes
