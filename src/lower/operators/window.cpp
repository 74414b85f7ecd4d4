#include "lower/operators/window.h"

namespace conrod::lower {
namespace {

Shape per_axis(const Call& call, const char* name, size_t count, int64_t least) {
  Shape values = call.integers(name);
  if (values.empty()) values.assign(count, least);
  CONROD_CHECK(values.size() == count, "the attribute '{}' has {} values, not {}", name,
               values.size(), count);
  for (const int64_t value : values) {
    CONROD_CHECK(value >= least && value <= INT32_MAX, "the attribute '{}' holds {}", name, value);
  }
  return values;
}

}  // namespace

AutoPad auto_pad(const Call& call) {
  if (call.text("auto_pad", "").empty()) return AutoPad::Explicit;
  return static_cast<AutoPad>(
      call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

ir::Window read_window(const Call& call, const Shape& size) {
  const auto rank = std::ssize(size);
  CONROD_CHECK(rank > 0 && std::ranges::min(size) > 0 && std::ranges::max(size) <= INT32_MAX,
               "the kernel's shape is [{}]", join(size, ","));
  const Shape pads =
      auto_pad(call) == AutoPad::Explicit ? per_axis(call, "pads", 2 * rank, 0) : Shape(2 * rank);
  return {size, per_axis(call, "strides", rank, 1), per_axis(call, "dilations", rank, 1),
          Dims(pads.begin(), pads.begin() + rank), Dims(pads.begin() + rank, pads.end())};
}

ir::Window sliding_window(const Call& call, Expr x, const Shape& size) {
  ir::Window window = read_window(call, size);
  expect_rank(x, window.rank() + 2, "for this kernel, the input");
  const AutoPad mode = auto_pad(call);
  for (int i = 0; i < window.rank() && mode >= AutoPad::SameUpper; ++i) {
    const int64_t stride = window.stride[i];
    Dim total = (divide_up(x.dim(2 + i), stride) - 1) * stride + window.span(i) - x.dim(2 + i);
    if (window.span(i) < stride) total = max(total, 0);
    window.pad_before[i] = (mode == AutoPad::SameUpper ? total : total + 1) / 2;
    window.pad_after[i] = total - window.pad_before[i];
  }
  return window;
}

Shape kernel_size(Call& call, Expr weights) {
  CONROD_CHECK(weights.rank() > 2, "the weights {} have no spatial axis", weights.type());
  Shape size;
  for (const Dim& dim : dims_of(weights, 2, weights.rank())) size.push_back(call.known(dim));
  return size;
}

Expr convolve(Call& call, Expr x, Expr weights) {
  const ir::Window window = sliding_window(call, x, kernel_size(call, weights));
  return x.apply(op::Conv{window, call.positive("group", 1)}, {weights});
}

Expr window_places(ir::Builder& builder, const ir::Window& window, int axis, const Dim& positions) {
  return iota(builder, window.size[axis], 1) * size(builder, window.dilation[axis]) +
         iota(builder, positions) * size(builder, window.stride[axis]);
}

}  // namespace conrod::lower
