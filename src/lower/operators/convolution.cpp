#include "lower/operators/window.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

Expr with_bias(Expr y, Expr bias) { return bias ? y + along(bias, 1, y.rank()) : y; }

Exprs conv(Call& call) {
  return {with_bias(convolve(call, call.input(0), call.input(1)), call.optional(2))};
}

Exprs conv_transpose(Call& call) {
  const Expr x = call.input(0);
  const Expr weights = call.input(1);
  ir::Window window = read_window(call, kernel_size(call, weights));
  const int rank = window.rank();
  expect_rank(x, rank + 2, "for these weights, the input");
  Shape extra = call.integers("output_padding");
  extra.resize(rank);
  const Shape wanted = call.integers("output_shape");
  CONROD_CHECK(wanted.empty() || std::ssize(wanted) >= rank, "'output_shape' is too short");
  const AutoPad mode = auto_pad(call);
  for (int i = 0; i < rank; ++i) {
    if (!wanted.empty() || mode >= AutoPad::SameUpper) {
      const Dim full = (x.dim(2 + i) - 1) * window.stride[i] + window.span(i) + extra[i];
      const Dim total =
          full - (wanted.empty() ? x.dim(2 + i) * window.stride[i] : wanted.end()[i - rank]);
      window.pad_before[i] = (max(total, 0) + (mode == AutoPad::SameUpper ? 0 : 1)) / 2;
      window.pad_after[i] = total - window.pad_before[i];
    }
    window.pad_after[i] = window.pad_after[i] - extra[i];
  }
  const Expr y = x.apply(op::ConvTranspose{window, call.positive("group", 1)}, {weights});
  return {with_bias(y, call.optional(2))};
}

/// Each channel's columns are spread by a transposed convolution with one tap to a column.
Exprs col2im(Call& call) {
  const Expr columns = call.input(0);
  expect_rank(columns, 3, "the input");
  const Dims image = call.sizes(1, kSizeBounds);
  ir::Window window = read_window(call, call.known_ints(2));
  CONROD_CHECK(std::ssize(image) == window.rank(), "the image and the block differ in rank");
  const Dim taps = element_count(window.size);
  const Dim channels = columns.dim(1) / taps;
  Dims blocks = {columns.dim(0) * channels, taps};
  for (int i = 0; i < window.rank(); ++i) {
    const Dim room = image[i] + window.pad_before[i] + window.pad_after[i] - window.span(i);
    blocks.push_back(room / window.stride[i] + 1);
    window.pad_after[i] = window.pad_after[i] - room % window.stride[i];
  }
  const Expr eye = equal(iota(call.builder(), taps, 1), iota(call.builder(), taps));
  const Expr weights =
      reshape(cast(eye, columns.dtype()), joined({taps, 1}, ir::to_dims(window.size)));
  const Expr y = reshape(columns, blocks).apply(op::ConvTranspose{window}, {weights});
  return {reshape(y, joined({columns.dim(0), channels}, image))};
}

}  // namespace

Operators convolution_operators() {
  return {
      {"Col2Im", col2im},
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
  };
}

}  // namespace conrod::lower
