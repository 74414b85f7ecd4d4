// The fusions that ONNX Runtime's tools write into convolutional and diffusion models.
#include "lower/operators/activation.h"
#include "lower/operators/product.h"
#include "lower/operators/window.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

/// Applies the operator that the attribute "activation" names, whose own attributes are `a` and
/// `b`.
Expr activated(const Call& call, Expr x, float a, float b) {
  const std::string name = call.text("activation", "");
  if (name.empty()) return x;
  if (name == "Relu") return maximum(x, 0);
  if (name == "Sigmoid") return map(Fn::Sigmoid, x);
  if (name == "Tanh") return map(Fn::Tanh, x);
  if (name == "Softplus") return map(Fn::Softplus, x);
  if (name == "Softsign") return softsign(x);
  if (name == "LeakyRelu") return leaky_relu(x, a);
  if (name == "ThresholdedRelu") return thresholded_relu(x, a);
  if (name == "Elu") return elu(x, a);
  if (name == "Selu") return elu(x, a) * b;
  if (name == "HardSigmoid") return hard_sigmoid(x, a, b);
  CONROD_EXPECT(name == "Clip",
                "the activation {} is not supported\n  give the model as it was before ONNX "
                "Runtime optimised it",
                in_quotes(name));
  return clamp(x, a, b);
}

Exprs fused_conv(Call& call) {
  const Expr sums = convolve(call, call.input(0), call.input(1));
  const Expr y = scale_and_shift(sums, {}, along(call.optional(2), 1, sums.rank()));
  std::vector<float> parameters = call.reals("activation_params");
  parameters.resize(2);
  return {activated(call, scale_and_shift(y, {}, call.optional(3)), parameters[0], parameters[1])};
}

Exprs fused_gemm(Call& call) {
  const float second = call.real("activation_beta", call.real("activation_gamma", 0));
  return {activated(call, general_product(call), call.real("activation_alpha", 0), second)};
}

Exprs channels_last_conv(Call& call) {
  const int last = call.input(0).rank() - 1;
  const Expr y =
      convolve(call, move_axis(call.input(0), last, 1), move_axis(call.input(1), last, 1));
  return {scale_and_shift(move_axis(y, 1, last), {}, call.optional(2))};
}

Exprs bias_add(Call& call) { return {call.input(0) + call.input(1) + call.input(2)}; }

int channel_axis(const Call& call) { return call.flag("channels_last", true) ? 3 : 1; }

Expr normed_in_groups(Call& call, Expr input) {
  expect_rank(input, 4, "the input");
  const Expr x = move_axis(widen(input), channel_axis(call), 1);
  const int64_t groups = call.positive("groups");
  const Expr normal = replace_axes(x, 1, 2, {groups, x.dim(1) / groups})
                          .apply(op::Norm{{2, 3, 4}, call.real("epsilon", 1e-5F)});
  const Expr y = scale_and_shift(reshape(normal, x.shape()), along(call.input(1), 1, 4),
                                 along(call.input(2), 1, 4));
  return move_axis(cast(call.flag("activation") ? swish(y) : y, input.dtype()), 1,
                   channel_axis(call));
}

Exprs fused_group_norm(Call& call) { return {normed_in_groups(call, call.input(0))}; }

Exprs skip_group_norm(Call& call) {
  const int channels = channel_axis(call);
  Expr skip = call.input(3);
  if (skip.rank() == 2) skip = move_axis(replace_axes(skip, 2, 2, {1, 1}), 1, channels);
  const Expr sum = scale_and_shift(call.input(0) + skip, {}, along(call.optional(4), channels, 4));
  return {normed_in_groups(call, sum), sum};
}

}  // namespace

Operators fused_layer_operators() {
  return {
      {"com.microsoft::BiasAdd", bias_add},
      {"com.microsoft::FusedConv", fused_conv},
      {"com.microsoft::FusedGemm", fused_gemm},
      {"com.microsoft::GroupNorm", fused_group_norm},
      {"com.microsoft::NhwcConv", channels_last_conv},
      {"com.microsoft::SkipGroupNorm", skip_group_norm},
  };
}

}  // namespace conrod::lower
