// Experimental operators that ONNX withdrew with opset 10. Old files from Core ML and Keras hold
// them.
#include "lower/registry.h"

namespace conrod::lower {
namespace {

Exprs affine(Call& call) { return {call.input(0) * call.real("alpha", 1) + call.real("beta", 0)}; }

template <Fn kFn>
Exprs scaled_curve(Call& call) {
  return {map(kFn, call.input(0) * call.real("beta")) * call.real("alpha")};
}

Exprs image_scaler(Call& call) {
  const Expr x = scaled(call.input(0), call.real("scale", 1));
  const std::vector<float> bias = call.reals("bias");
  if (bias.empty()) return {x};
  const Expr terms = constant(call.builder(), Tensor::of({std::ssize(bias)}, bias));
  return {scale_and_shift(x, {}, along(terms, 1, x.rank()))};
}

/// "border" is left, top, right and bottom. "scale" is the result's height and width.
Exprs crop(Call& call) {
  Expr x = call.input(0);
  expect_rank(x, 4, "the input");
  const Shape border = call.integers("border");
  const Shape extent = call.integers("scale");
  CONROD_EXPECT(border.size() == 4 && std::ranges::min(border) >= 0,
                "'border' must hold four sizes");
  CONROD_EXPECT(extent.empty() || extent.size() == 2, "'scale' must hold two sizes");
  for (const int i : {0, 1}) {
    const Dim length = extent.empty() ? x.dim(2 + i) - border[1 - i] - border[3 - i] : extent[i];
    x = slice(x, 2 + i, border[1 - i], length);
  }
  return {x};
}

}  // namespace

Operators withdrawn_operators() {
  return {
      {"Affine", affine},
      {"Crop", crop},
      {"ImageScaler", image_scaler},
      {"ParametricSoftplus", scaled_curve<Fn::Softplus>},
      {"ScaledTanh", scaled_curve<Fn::Tanh>},
  };
}

}  // namespace conrod::lower
