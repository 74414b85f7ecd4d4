// Pools X(image, y, x, channel), of IMAGES by IN_H by IN_W by CHANNELS, over each of the BOXES in
// Boxes(box, coordinate) and Images(box), into OUT_H by OUT_W bins. The other names are the fields
// of `op::RoiAlign`.
#include "kernel.cuh"

using T = X::Value;

/// One axis of a box.
struct Side {
  T start, bin;
  int samples;

  INLINE Side(T from, T to, Index bins) {
    start = from * SCALE - (HALF_PIXEL ? T(0.5) : T(0));
    const T length = to * SCALE - from * SCALE;
    bin = (HALF_PIXEL ? length : fn_max(length, T(1))) / bins;
    // A wild box must not keep the card busy for ever.
    samples = SAMPLING_RATIO > 0 ? SAMPLING_RATIO : fn_min(fn_cast<int>(fn_ceil(bin)), 1 << 12);
  }
};

/// The two pixels on either side of a sample, and their weights.
struct Neighbours {
  Index at[2];
  T weight[2];

  INLINE Neighbours(const Side& side, Index bin, int sample, Index size) {
    const T place = side.start + bin * side.bin + (sample + T(0.5)) * side.bin / side.samples;
    const bool inside = place >= -1 && place <= size;
    const T clamped = inside ? fn_min(fn_max(place, T(0)), T(size - 1)) : T(0);
    at[0] = Index(clamped);
    at[1] = fn_min(at[0] + 1, size - 1);
    weight[1] = clamped - at[0];
    weight[0] = inside ? 1 - weight[1] : T(0);
  }
};

KERNEL {
  Index box = thread_number(args);
  const Index channel = peel(box, over_up(CHANNELS, WIDTH)) * WIDTH;
  const Index bin_x = peel(box, OUT_W);
  const Index bin_y = peel(box, OUT_H);
  begin();
  if (box >= BOXES) return;

  const auto coordinate = [&](int i) { return T(Boxes::load(args, {box}, i)[0]); };
  const Side across(coordinate(0), coordinate(2), OUT_W);
  const Side down(coordinate(1), coordinate(3), OUT_H);
  Index image;
  const bool sampled = resolve(args, Images::load(args, {}, box)[0], IMAGES, image) &&
                       across.samples > 0 && down.samples > 0 && IN_H > 0 && IN_W > 0;
  Vector<T, WIDTH> result;
  UNROLL for (T& value : result.at) value = MAXIMUM && sampled ? lowest<T>() : T(0);
  for (int sample = 0; sampled && sample < down.samples * across.samples; sample++) {
    const Neighbours y(down, bin_y, sample / across.samples, IN_H);
    const Neighbours x(across, bin_x, sample % across.samples, IN_W);
    UNROLL for (int corner = 0; corner < 4; corner++) {
      const T weight = y.weight[corner / 2] * x.weight[corner % 2];
      const X::Loaded pixel = X::load(args, {image, y.at[corner / 2], x.at[corner % 2]}, channel);
      UNROLL for (int i = 0; i < WIDTH; i++) {
        const T term = weight * pixel[i];
        result.at[i] = MAXIMUM ? fn_max(result[i], term) : result[i] + term;
      }
    }
  }
  if (!MAXIMUM && sampled) {
    UNROLL for (T& value : result.at) value /= down.samples * across.samples;
  }
  finish(args, {box, bin_y, bin_x}, channel, result);
}
