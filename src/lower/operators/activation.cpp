#include "lower/operators/activation.h"

#include "lower/registry.h"

namespace conrod::lower {

Expr leaky_relu(Expr x, Operand slope) { return where(less(x, 0), x * slope, x); }
Expr thresholded_relu(Expr x, double threshold) { return where(greater(x, threshold), x, 0); }
Expr hard_sigmoid(Expr x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }
Expr elu(Expr x, double alpha) { return where(less(x, 0), scaled(map(Fn::Exp, x) - 1, alpha), x); }
Expr softsign(Expr x) { return x / (map(Fn::Abs, x) + 1); }
Expr swish(Expr x, double alpha) { return x * map(Fn::Sigmoid, scaled(x, alpha)); }

namespace {

Expr gelu(Call& call, Expr x) {
  return map(call.choice("approximate", {"none", "tanh"}) == 0 ? Fn::Gelu : Fn::GeluTanh, x);
}

Expr celu(Call& call, Expr x) {
  const float alpha = call.real("alpha", 1);
  return maximum(x, 0) + minimum((map(Fn::Exp, x / alpha) - 1) * alpha, 0);
}

Expr selu(Call& call, Expr x) {
  return elu(x, call.real("alpha", 1.67326319F)) * call.real("gamma", 1.05070102F);
}

Expr shrink(Call& call, Expr x) {
  const float bias = call.real("bias", 0);
  const float bound = call.real("lambd", 0.5);
  const Expr wide = is_float(x.dtype()) ? x : cast(x, DType::Float64);
  const Expr above = where(greater(wide, bound), wide - bias, 0);
  return cast(where(less(wide, -bound), wide + bias, above), x.dtype());
}

/// Before opset 7, a vector of slopes ran along the channels.
Expr prelu(Call& call, Expr x) {
  const Expr slope = call.input(1);
  const bool per_channel = call.opset() < 7 && slope.rank() == 1 && x.rank() > 1;
  return leaky_relu(x, per_channel ? along(slope, 1, x.rank()) : slope);
}

Expr relu(Call&, Expr x) { return maximum(x, 0); }
Expr mish(Call&, Expr x) { return x * map(Fn::Tanh, map(Fn::Softplus, x)); }
Expr hard_swish(Call&, Expr x) { return x * lower::hard_sigmoid(x, 1.0 / 6, 0.5); }
Expr softsign_node(Call&, Expr x) { return softsign(x); }
Expr elu_node(Call& call, Expr x) { return elu(x, call.real("alpha", 1)); }
Expr swish_node(Call& call, Expr x) { return swish(x, call.real("alpha", 1)); }
Expr swiglu(Call& call, Expr x) { return swish_node(call, x) * call.input(1); }
Expr geglu(Call& call, Expr x) { return gelu(call, x) * call.input(1); }
Expr leaky_relu_node(Call& call, Expr x) { return leaky_relu(x, call.real("alpha", 0.01F)); }

Expr thresholded_relu_node(Call& call, Expr x) {
  return thresholded_relu(x, call.real("alpha", 1));
}

Expr hard_sigmoid_node(Call& call, Expr x) {
  return hard_sigmoid(x, call.real("alpha", 0.2F), call.real("beta", 0.5));
}

template <Expr (*kFormula)(Call&, Expr)>
Exprs activation(Call& call) {
  return {kFormula(call, call.input(0))};
}

}  // namespace

Operators activation_operators() {
  return {
      {"Celu", activation<celu>},
      {"Elu", activation<elu_node>},
      {"GeGLU", activation<geglu>},
      {"Gelu", activation<gelu>},
      {"HardSigmoid", activation<hard_sigmoid_node>},
      {"HardSwish", activation<hard_swish>},
      {"LeakyRelu", activation<leaky_relu_node>},
      {"Mish", activation<mish>},
      {"PRelu", activation<prelu>},
      {"Relu", activation<relu>},
      {"Selu", activation<selu>},
      {"Shrink", activation<shrink>},
      {"Softsign", activation<softsign_node>},
      {"SwiGLU", activation<swiglu>},
      {"Swish", activation<swish_node>},
      {"ThresholdedRelu", activation<thresholded_relu_node>},
  };
}

}  // namespace conrod::lower
