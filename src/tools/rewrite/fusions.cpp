// Rules that move work into a convolution or a product.
#include <algorithm>
#include <cmath>

#include "reference/evaluate.h"
#include "tools/rewrite/rules.h"

namespace conrod::tools::rewrite {
namespace {

using Numbers = std::vector<double>;

/// `x * scale + shift`, with a number for each channel.
struct Affine {
  Numbers scale;
  Numbers shift;
};

Numbers numbers_of(const Tensor& tensor) {
  const Tensor wide = reference::convert(tensor, DType::Float64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

/// Nothing if one of them is too large for `dtype`.
std::optional<Tensor> narrowed(const Numbers& numbers, const Shape& shape, DType dtype) {
  Tensor tensor = reference::convert(Tensor::of(shape, numbers), dtype);
  const auto is_finite = [](double number) { return std::isfinite(number); };
  if (!std::ranges::all_of(numbers_of(tensor), is_finite)) return std::nullopt;
  return tensor;
}

/// The number for each channel, of a constant that varies along no other axis of `x`.
std::optional<Numbers> by_channel(const Tensor* constant, const ir::Type& x) {
  if (constant == nullptr || constant->rank() > x.rank()) return std::nullopt;
  const int64_t channels = x.shape[1].value();
  if (constant->count() == 1) return Numbers(channels, numbers_of(*constant)[0]);
  const int axis = 1 - (x.rank() - constant->rank());
  if (axis < 0 || constant->count() != channels || constant->shape()[axis] != channels) {
    return std::nullopt;
  }
  return numbers_of(*constant);
}

std::optional<Affine> batch_norm(const Draft& draft, const onnx::Node& node, int64_t channels) {
  if (attribute<int64_t>(node, "training_mode", 0) != 0 || node.outputs.size() > 1) {
    return std::nullopt;
  }
  std::vector<Numbers> terms;
  for (size_t i = 1; i < 5; ++i) {
    const Tensor* term = draft.constant(input_of(node, i));
    if (term == nullptr || term->count() != channels) return std::nullopt;
    terms.push_back(numbers_of(*term));
  }
  Affine affine{terms[0], terms[1]};
  for (int64_t c = 0; c < channels; ++c) {
    affine.scale[c] /= std::sqrt(terms[3][c] + attribute(node, "epsilon", 1e-5F));
    affine.shift[c] -= terms[2][c] * affine.scale[c];
  }
  return affine;
}

/// What `node` does to its input number `i`.
std::optional<Affine> affine_of(const Draft& draft, const onnx::Node& node, size_t i) {
  const ir::Type* x = draft.type(node.inputs[i]);
  if (x == nullptr || !is_float(x->dtype) || x->rank() < 2 || !x->shape[1].is_constant()) {
    return std::nullopt;
  }
  const int64_t channels = x->shape[1].value();
  if (is(node, "BatchNormalization")) return batch_norm(draft, node, channels);
  std::optional<Numbers> operand = by_channel(draft.constant(node.inputs[1 - i]), *x);
  // Before opset 7 an attribute says how operands line up.
  if (!operand || draft.opset() < 7) return std::nullopt;
  for (double& number : *operand) {
    number = is(node, "Sub") ? -number : is(node, "Div") ? 1 / number : number;
  }
  if (is_any(node, {"Add", "Sub"})) return Affine{Numbers(channels, 1), *operand};
  return Affine{*operand, Numbers(channels, 0)};
}

/// Scales each weight by the factor of the channel that it works for.
Numbers scaled(const onnx::Node& layer, const Tensor& weights, const Numbers& scale) {
  Numbers numbers = numbers_of(weights);
  const Shape& shape = weights.shape();
  const bool by_row = is(layer, "Conv") || attribute<int64_t>(layer, "transB", 0) != 0;
  const int64_t row = weights.count() / shape[0];
  const int64_t rows_in_group = shape[0] / attribute<int64_t>(layer, "group", 1);
  for (int64_t at = 0; at < weights.count(); ++at) {
    numbers[at] *=
        scale[by_row ? at / row
                     : at / row / rows_in_group * shape[1] + at % row / (row / shape[1])];
  }
  return numbers;
}

std::optional<Numbers> bias_of(const Draft& draft, const onnx::Node& layer, const ir::Type& y) {
  const std::string name = input_of(layer, 2);
  if (name.empty()) return Numbers(y.shape[1].value(), 0);
  if (is(layer, "Gemm")) {
    return attribute(layer, "beta", 1.0F) == 1 ? by_channel(draft.constant(name), y) : std::nullopt;
  }
  const Tensor* bias = draft.constant(name);
  return bias != nullptr ? std::optional(numbers_of(*bias)) : std::nullopt;
}

std::string absorb(Draft& draft, const onnx::Node& layer, const Affine& affine) {
  const Tensor* weights = draft.constant(layer.inputs[1]);
  const ir::Type& y = *draft.type(layer.outputs[0]);
  std::optional<Numbers> bias = bias_of(draft, layer, y);
  if (weights == nullptr || weights->count() == 0 || !bias) return "";
  if (is(layer, "MatMul") && (y.rank() != 2 || weights->rank() != 2 || draft.opset() < 7))
    return "";
  for (size_t c = 0; c < bias->size(); ++c)
    (*bias)[c] = (*bias)[c] * affine.scale[c] + affine.shift[c];
  const std::optional<Tensor> new_bias = narrowed(*bias, {std::ssize(*bias)}, y.dtype);
  if (!new_bias) return "";

  onnx::Node fused = layer;
  fused.inputs.resize(3);
  if (std::ranges::count(affine.scale, 1) != std::ssize(affine.scale)) {
    const auto new_weights =
        narrowed(scaled(layer, *weights, affine.scale), weights->shape(), y.dtype);
    if (!new_weights) return "";
    draft.set_stem(layer.inputs[1]);
    fused.inputs[1] = draft.add(*new_weights);
  }
  fused.inputs[2] = draft.add(*new_bias);
  if (is(layer, "MatMul")) fused.op_type = "Gemm";
  fused.attributes.erase("beta");
  return draft.add(std::move(fused));
}

/// The amounts of a Pad that adds zeros, and only on the axes after the first two.
std::optional<Shape> spatial_zeros(const Draft& draft, const onnx::Node& pad) {
  const std::optional<Shape> amounts = draft.ints_from(pad, 1, "pads");
  if (!amounts || amounts->size() < 6 || !input_of(pad, 3).empty() ||
      attribute<std::string>(pad, "mode", "constant") != "constant" ||
      attribute(pad, "value", 0.0F) != 0 || *std::ranges::min_element(*amounts) < 0) {
    return std::nullopt;
  }
  if (!input_of(pad, 2).empty()) {
    const Tensor* fill = draft.constant(pad.inputs[2]);
    if (fill == nullptr || (fill->count() > 0 && numbers_of(*fill)[0] != 0)) return std::nullopt;
  }
  Shape spatial;
  for (size_t i = 0; i < amounts->size(); ++i) {
    const bool is_spatial = i % (amounts->size() / 2) >= 2;
    if (!is_spatial && (*amounts)[i] != 0) return std::nullopt;
    if (is_spatial) spatial.push_back((*amounts)[i]);
  }
  return spatial;
}

}  // namespace

std::string fold_into_weights(Draft& draft, const onnx::Node& node) {
  if (!is_any(node, {"BatchNormalization", "Add", "Sub", "Mul", "Div"})) return "";
  for (size_t i = 0; i < (is_any(node, {"Add", "Mul"}) ? 2 : 1); ++i) {
    const onnx::Node* layer = draft.sole_maker(node.inputs[i]);
    if (layer == nullptr || !is_any(*layer, {"Conv", "ConvTranspose", "Gemm", "MatMul"})) continue;
    if (const std::optional<Affine> affine = affine_of(draft, node, i)) {
      return absorb(draft, *layer, *affine);
    }
  }
  return "";
}

std::string make_gemm(Draft& draft, const onnx::Node& node) {
  if (!is(node, "Add") || draft.opset() < 7) return "";
  const ir::Type* y = draft.type(node.outputs[0]);
  if (y == nullptr || y->rank() != 2 || !is_float(y->dtype)) return "";
  const auto is_matrix = [&](const std::string& name) {
    return draft.type(name) != nullptr && draft.type(name)->rank() == 2;
  };
  for (size_t i = 0; i < 2; ++i) {
    const onnx::Node* product = draft.sole_maker(node.inputs[i]);
    if (product == nullptr || !is(*product, "MatMul") ||
        draft.constant(node.inputs[1 - i]) == nullptr || !is_matrix(node.inputs[i]) ||
        *draft.type(node.inputs[i]) != *y || !std::ranges::all_of(product->inputs, is_matrix)) {
      continue;
    }
    onnx::Node gemm = *product;
    gemm.op_type = "Gemm";
    gemm.inputs.push_back(node.inputs[1 - i]);
    return draft.add(std::move(gemm));
  }
  return "";
}

std::string pad_in_convolution(Draft& draft, const onnx::Node& node) {
  const onnx::Node* pad = is(node, "Conv") ? draft.maker(node.inputs[0]) : nullptr;
  if (pad == nullptr || !is(*pad, "Pad")) return "";
  std::optional<Shape> amounts = spatial_zeros(draft, *pad);
  if (!amounts || attribute<std::string>(node, "auto_pad", "NOTSET").starts_with("SAME")) return "";
  const Shape own = attribute(node, "pads", Shape(amounts->size(), 0));
  if (own.size() != amounts->size()) return "";
  std::ranges::transform(*amounts, own, amounts->begin(), std::plus());
  onnx::Node padded = node;
  padded.inputs[0] = pad->inputs[0];
  padded.attributes.erase("auto_pad");
  padded.attributes["pads"] = {*amounts};
  return draft.add(std::move(padded));
}

}  // namespace conrod::tools::rewrite
