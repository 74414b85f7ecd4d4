// Folds patches of pixels into channels, which makes a thin convolution a thick one.
//
// X(plane, h, w, channel) has IN_H by IN_W pixels of CHANNELS. Each of the output's PLANES has
// OUT_H by OUT_W pixels, which hold a patch of PATCH_H by PATCH_W and then zeros, FOLDED channels
// in all. The patches start at -BEFORE_H and -BEFORE_W, and lie STEP_H and STEP_W apart.
#include "kernel.cuh"

KERNEL {
  Index pixel = thread_number(args);
  const Index first = peel(pixel, FOLDED / WIDTH) * WIDTH;
  Index plane = pixel;
  const Index left = peel(plane, OUT_W) * STEP_W - BEFORE_W;
  const Index top = peel(plane, OUT_H) * STEP_H - BEFORE_H;
  begin();
  if (plane >= PLANES) return;
  Vector<float, WIDTH> values = {};
  UNROLL for (int i = 0; i < WIDTH; i++) {
    const int folded = int(first) + i;
    const Index w = left + folded % PATCH_W;
    const Index h = top + folded / PATCH_W % PATCH_H;
    const int channel = folded / (PATCH_W * PATCH_H);
    if (channel < CHANNELS && Unsigned(h) < Unsigned(IN_H) && Unsigned(w) < Unsigned(IN_W)) {
      values.at[i] = X::load(args, {plane, h, w}, channel)[0];
    }
  }
  finish(args, {pixel}, first, values);
}
