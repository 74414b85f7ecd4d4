#include "cuda/fold.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "cuda/generated.h"
#include "plan/strides.h"
#include "reference/evaluate.h"

namespace conrod::cuda {
namespace {

constexpr int kH = 1;
constexpr int kW = 2;

/// How far apart patches lie along H.
int64_t step_h(const ir::Window& window, const Fold& fold) {
  return fold.outputs > 0 && (fold.patch_h > 1 || window.size[kH] == 1) ? window.stride[kH] : 1;
}

int64_t step_w(const ir::Window& window, const Fold& fold) {
  return fold.outputs > 0 ? fold.outputs * window.stride[kW] : 1;
}

/// [N, C, D, H, W] as [N, C, D, H, W / outputs, outputs].
void split_width(plan::Operand& operand, int64_t outputs) {
  operand.shape.back() = operand.shape.back() / outputs;
  operand.shape.emplace_back(outputs);
  operand.strides.push_back(operand.strides.back());
  operand.strides[4] = operand.strides[4] * outputs;
}

Tensor repeated(const Tensor& values, int64_t times) {
  Tensor all(DType::Float32, {times * values.count()});
  for (int64_t i = 0; i < times; ++i)
    std::ranges::copy(values.values<float>(), all.data<float>() + i * values.count());
  return all;
}

Tensor fold_weights(const Product& product, const Fold& fold, const Shape& shape) {
  const Tensor source = reference::convert(product.weights.dense_constant(), DType::Float32);
  Tensor result = Tensor::zeros(DType::Float32, shape);
  const Shape strides = dense_strides(shape);
  const Shape& size = product.window.size;
  for (int64_t i = 0; i < source.count(); ++i) {
    const int64_t w = i % size[kW];
    const int64_t h = i / size[kW] % size[kH];
    const int64_t d = i / (size[kW] * size[kH]) % size[0];
    const int64_t channel = i / element_count(size) % product.channels();
    const int64_t column = i / element_count(size) / product.channels();
    for (int64_t output = 0; output < std::max<int64_t>(fold.outputs, 1); ++output) {
      const int64_t across = w + output * product.window.stride[kW];
      const int64_t folded_channel =
          (channel * fold.patch_h + h % fold.patch_h) * fold.patch_w + across % fold.patch_w;
      result.data<float>()[(output * product.columns() + column) * strides[0] +
                           folded_channel * strides[1] + d * strides[2] +
                           h / fold.patch_h * strides[3] + across / fold.patch_w] =
          source.data<float>()[i];
    }
  }
  return result;
}

}  // namespace

std::string to_string(const Fold& fold) {
  return fmt::format("fold {}x{} to {}", fold.patch_h, fold.patch_w,
                     std::max<int64_t>(fold.outputs, 1));
}

std::vector<Fold> possible_folds(const Product& product) {
  constexpr int64_t kThin = 32;
  const ir::Window& window = product.window;
  std::vector<Fold> folds = {{1, 1, 0}};
  if (product.group.anchored<ir::op::Conv>() == nullptr || product.channels() >= kThin ||
      window.dilation[kH] != 1 || window.dilation[kW] != 1)
    return folds;
  Shape heights = {1, window.size[kH], std::min(window.stride[kH], window.size[kH])};
  std::ranges::sort(heights);
  heights.erase(std::unique(heights.begin(), heights.end()), heights.end());
  for (const int64_t outputs : {1, 2, 3, 4, 6, 8, 12}) {
    if (!product.out[kW].is_multiple_of(outputs) ||
        (outputs > 1 && outputs * product.columns() > 256))
      continue;
    for (const int64_t height : heights) {
      folds.push_back({height, (outputs - 1) * window.stride[kW] + window.size[kW], outputs});
    }
  }
  return folds;
}

Product folded(const Product& product, const Fold& fold, DType dtype) {
  Product result = product;
  ir::Window& window = result.window;
  ir::Dims shape = product.x.shape;
  shape[1] = round_up(product.channels() * fold.patch_h * fold.patch_w, 32 / size_of(dtype));
  if (fold.outputs > 0) {
    // The fold does the padding along H and W, and whatever striding it can.
    window.size = {window.size[0], ceil_div(window.size[kH], fold.patch_h), 1};
    window.stride = {window.stride[0], window.stride[kH] / step_h(product.window, fold), 1};
    window.pad_before = {window.pad_before[0], 0, 0};
    window.pad_after = {window.pad_after[0], 0, 0};
    shape[3] = (product.out[kH] - 1) * window.stride[kH] + window.size[kH];
    shape[4] = result.out[kW] = product.out[kW] / fold.outputs;
  }
  result.x = {dtype, shape, plan::strides_in_order(shape, plan::channels_last(5)), kAlignment};
  const ir::Dims weights = {product.columns() * std::max<int64_t>(fold.outputs, 1), shape[1],
                            window.size[0], window.size[kH], window.size[kW]};
  result.weights = {DType::Float32, weights, ir::dense_strides(weights)};
  if (fold.outputs > 1) {
    plan::Group& group = result.group;
    for (size_t i = group.anchor_inputs; i < group.inputs.size(); ++i)
      split_width(group.inputs[i], fold.outputs);
    split_width(group.outputs[0], fold.outputs);
    result.results[1] = {5, 1};
    for (std::optional<Tensor>* values : {&result.shifts, &result.scales}) {
      if (*values) *values = repeated(**values, fold.outputs);
    }
  }
  return result;
}

Product add_fold(Chain& chain, Toolbox& toolbox, const Product& product, const Fold& fold,
                 DType dtype) {
  constexpr int kWidth = 8;
  Product result = folded(product, fold, dtype);
  result.weights.constant = fold_weights(product, fold, ir::evaluate(result.weights.shape));

  const ir::Dims& in = product.x.shape;
  const ir::Dims& out = result.x.shape;
  const plan::Group group{.inputs = {product.x},
                          .formula = {{{plan::Formula::Step::Kind::Anchor, DType::Float32}}},
                          .outputs = {result.x}};
  Source source("fold.cu", group, {{0, 2, 3, 4}, {1}}, kWidth);
  source.input("X", 0, product.x, {{0, 2}, {3}, {4}, {1}}, 1).size("PLANES", in[0] * in[2]);
  source.size("IN_H", in[3]).size("IN_W", in[4]).size("OUT_H", out[3]).size("OUT_W", out[4]);
  source.constant("CHANNELS", product.channels()).constant("FOLDED", result.channels());
  source.constant("PATCH_H", fold.patch_h).constant("STEP_H", step_h(product.window, fold));
  source.constant("PATCH_W", fold.patch_w).constant("STEP_W", step_w(product.window, fold));
  source.size("BEFORE_H", fold.outputs > 0 ? product.window.pad_before[kH] : 0);
  source.size("BEFORE_W", fold.outputs > 0 ? product.window.pad_before[kW] : 0);
  const Wire wire = chain.scratch(dtype, out, plan::channels_last(5));
  chain.add(generate(toolbox, source, Grid::covering(ir::product(out) / kWidth, 256)),
            {chain.inputs[0]}, {wire});
  chain.inputs[0] = wire;
  return result;
}

}  // namespace conrod::cuda
