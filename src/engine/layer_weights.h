// The arithmetic that turns a layer's weights into int8.
#pragma once

#include <optional>
#include <span>

#include "base/tensor.h"

namespace conrod::engine {

/// All float32. Batch normalisation has one number for each channel.
struct BatchNorm {
  Tensor scale;
  Tensor shift;
  Tensor mean;
  Tensor variance;
  float epsilon;
};

struct Filters {
  Tensor weights;
  std::optional<Tensor> bias;
};

/// A convolution's filters that also do the work of `norm`.
Filters fold_batch_norm(const Filters& filters, const BatchNorm& norm);

/// Symmetric about zero, with a scale for each place along the axis.
struct Int8Weights {
  Tensor levels;
  Tensor scales;
};

Int8Weights to_int8(const Tensor& weights, int axis);

/// For each place along `axis`, what a layer's mean result loses when `rounded` stands for
/// `weights`. `means` are those of its input channels, which a convolution deals out to groups.
Tensor mean_shortfall(const Tensor& weights, const Int8Weights& rounded, int axis,
                      std::span<const float> means);

}  // namespace conrod::engine
