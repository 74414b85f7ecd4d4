#include "cuda/volume.h"

namespace conrod::cuda {

ir::Window as_volume(ir::Window window) {
  const int missing = kVolumeAxes - window.rank();
  for (Shape* values : {&window.size, &window.stride, &window.dilation})
    values->insert(values->begin(), missing, 1);
  for (ir::Dims* pads : {&window.pad_before, &window.pad_after})
    pads->insert(pads->begin(), missing, 0);
  return window;
}

plan::Operand as_volume(plan::Operand operand) {
  const int missing = 2 + kVolumeAxes - operand.rank();
  operand.shape.insert(operand.shape.begin() + 2, missing, 1);
  operand.strides.insert(operand.strides.begin() + 2, missing, 0);
  return operand;
}

plan::Group as_volume(plan::Group group) {
  for (plan::Operand& input : group.inputs) input = as_volume(input);
  group.outputs = {as_volume(group.output())};
  if (const auto* conv = group.anchored<ir::op::Conv>()) {
    group.anchor = ir::op::Conv{as_volume(conv->window), conv->groups};
  } else {
    ir::op::Pool pool = *group.anchored<ir::op::Pool>();
    pool.overhang.insert(pool.overhang.begin(), kVolumeAxes - pool.window.rank(), 0);
    pool.window = as_volume(pool.window);
    group.anchor = pool;
  }
  return group;
}

const Indexing& by_pixel() {
  static const Indexing indexing = {{0}, {2}, {3}, {4}, {1}};
  return indexing;
}

bool is_pointwise(const ir::Window& window) {
  const ir::Window plain = ir::Window::plain(Shape(window.rank(), 1));
  return window.size == plain.size && window.stride == plain.stride &&
         window.pad_before == plain.pad_before && window.pad_after == plain.pad_after;
}

void define_window(Source& source, const ir::Window& window, const ir::Dims& out) {
  source.sizes("SIZE", ir::to_dims(window.size)).sizes("STRIDE", ir::to_dims(window.stride));
  source.sizes("DILATION", ir::to_dims(window.dilation))
      .sizes("BEFORE", window.pad_before)
      .sizes("OUT", out);
}

}  // namespace conrod::cuda
