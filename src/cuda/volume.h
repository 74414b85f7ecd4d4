// Kernels slide their windows over exactly three axes. Fewer are filled up in front with size 1.
#pragma once

#include "cuda/source.h"

namespace conrod::cuda {

constexpr int kVolumeAxes = 3;

ir::Window as_volume(ir::Window window);
/// [N, C, ...] as [N, C, D, H, W].
plan::Operand as_volume(plan::Operand operand);
/// A Conv or Pool with all of its operands so.
plan::Group as_volume(plan::Group group);

/// A volume's elements by their image, D, H, W and channel.
const Indexing& by_pixel();

/// Whether each output reads just the pixel at its own place.
bool is_pointwise(const ir::Window& window);

/// Defines the window's SIZE, STRIDE, DILATION and BEFORE, and the output's sizes OUT.
void define_window(Source& source, const ir::Window& window, const ir::Dims& out);
/// The spatial sizes of [N, C, ...].
inline ir::Dims spatial(const ir::Dims& shape) { return {shape.begin() + 2, shape.end()}; }

}  // namespace conrod::cuda
