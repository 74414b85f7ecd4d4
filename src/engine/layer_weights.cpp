#include "engine/layer_weights.h"

#include <cmath>
#include <limits>

namespace conrod::engine {

Filters fold_batch_norm(const Filters& filters, const BatchNorm& norm) {
  const int64_t channels = filters.weights.shape()[0];
  const int64_t depth = filters.weights.count() / channels;
  const Tensor weights = filters.weights.clone();
  const Tensor bias(DType::Float32, {channels});
  for (int64_t channel = 0; channel < channels; ++channel) {
    const auto of = [&](const Tensor& vector) { return vector.data<float>()[channel]; };
    const float factor = of(norm.scale) / std::sqrt(of(norm.variance) + norm.epsilon);
    for (float& weight : weights.values<float>().subspan(channel * depth, depth)) weight *= factor;
    const float before = filters.bias ? of(*filters.bias) : 0;
    bias.data<float>()[channel] = (before - of(norm.mean)) * factor + of(norm.shift);
  }
  return {weights, bias};
}

Int8Weights to_int8(const Tensor& weights, int axis) {
  constexpr float kTopLevel = 127;
  const int64_t channels = weights.shape()[axis];
  const int64_t run = dense_strides(weights.shape())[axis];
  const Int8Weights result{{DType::Int8, weights.shape()},
                           Tensor::zeros(DType::Float32, {channels})};
  const auto for_each_weight = [&](const auto& visit) {
    for (int64_t at = 0; at < weights.count();) {
      for (float& scale : result.scales.values<float>()) {
        for (const int64_t end = at + run; at < end; ++at) visit(at, scale);
      }
    }
  };
  const float* values = weights.data<float>();
  for_each_weight([&](int64_t at, float& scale) { scale = std::max(scale, std::abs(values[at])); });
  for (float& scale : result.scales.values<float>()) {
    scale = scale / kTopLevel >= std::numeric_limits<float>::min() ? scale / kTopLevel : 1;
  }
  for_each_weight([&](int64_t at, float scale) {
    result.levels.data<int8_t>()[at] = static_cast<int8_t>(std::lrint(values[at] / scale));
  });
  return result;
}

Tensor mean_shortfall(const Tensor& weights, const Int8Weights& rounded, int axis,
                      std::span<const float> means) {
  const int64_t outputs = weights.shape()[axis];
  const int64_t inputs = weights.shape()[1 - axis];
  const int64_t taps = weights.count() / (outputs * inputs);
  const int64_t groups = std::ssize(means) / inputs;
  const Shape strides = dense_strides(weights.shape());
  Tensor shortfall(DType::Float32, {outputs});
  for (int64_t output = 0; output < outputs; ++output) {
    const float scale = rounded.scales.data<float>()[output];
    const auto own_means = means.subspan(output * groups / outputs * inputs, inputs);
    double sum = 0;
    for (int64_t input = 0; input < inputs; ++input) {
      const int64_t first = output * strides[axis] + input * strides[1 - axis];
      for (int64_t at = first; at < first + taps; ++at)
        sum += (weights.data<float>()[at] - scale * rounded.levels.data<int8_t>()[at]) *
               own_means[input];
    }
    shortfall.data<float>()[output] = static_cast<float>(sum);
  }
  return shortfall;
}

}  // namespace conrod::engine
