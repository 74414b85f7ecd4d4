// The plain convolution, which every faster one is held against: X(image, d, h, w, channel) with
// Weights(output channel, tap, channel), read STEP channels at a time. Its geometry is named as in
// window.cu. Each of the CHANNELS outputs sees the GROUP_IN inputs of its group of GROUP_OUT.
#include "kernel.cuh"

KERNEL {
  Index image = thread_number(args);
  const Index channel = peel(image, over(CHANNELS, WIDTH)) * WIDTH;
  Index out[3];
  UNROLL for (int axis = 2; axis >= 0; axis--) out[axis] = peel(image, OUT(axis));
  begin();
  if (image >= IMAGES) return;

  const Index first = over(channel, GROUP_OUT) * GROUP_IN;
  Vector<decltype(X::Value{} * Weights::Value{}), WIDTH> sums = {};
  for (Index tap = 0; tap < SIZE(0) * SIZE(1) * SIZE(2); tap++) {
    Row from = {image};
    bool inside = true;
    Index rest = tap;
    UNROLL for (int axis = 2; axis >= 0; axis--) {
      from.at[axis + 1] =
          out[axis] * STRIDE(axis) - BEFORE(axis) + peel(rest, SIZE(axis)) * DILATION(axis);
      inside &= Unsigned(from.at[axis + 1]) < Unsigned(IN(axis));
    }
    for (Index c = 0; inside && c < GROUP_IN; c += STEP) {
      const X::Loaded x = X::load(args, from, first + c);
      UNROLL for (int o = 0; o < WIDTH; o++) {
        const Weights::Loaded weights = Weights::load(args, {channel + o, tap}, c);
        UNROLL for (int i = 0; i < STEP; i++) sums.at[o] += x[i] * weights[i];
      }
    }
  }
  finish(args, {image, out[0], out[1], out[2]}, channel, sums);
}
