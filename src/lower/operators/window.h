// The attributes that convolutions and pools share.
#pragma once

#include "lower/call.h"

namespace conrod::lower {

/// Strides, dilations and explicit pads, for a kernel of `size`.
ir::Window read_window(const Call& call, const Shape& size);

/// The same, with what "auto_pad" asks for when the window slides over `x`.
ir::Window sliding_window(const Call& call, Expr x, const Shape& size);

enum class AutoPad : uint8_t { Explicit, Valid, SameUpper, SameLower };
AutoPad auto_pad(const Call& call);

/// The spatial sizes of a convolution's weights.
Shape kernel_size(Call& call, Expr weights);

/// Conv's work, without its bias.
Expr convolve(Call& call, Expr x, Expr weights);

/// The places [kernel, positions] that a window reads along `axis`, counted from the start of the
/// padding.
Expr window_places(ir::Builder& builder, const ir::Window& window, int axis, const Dim& positions);

}  // namespace conrod::lower
