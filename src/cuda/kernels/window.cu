// Pooling and depthwise convolution of X(image, d, h, w, channel), with Weights(tap, channel).
//
// Each of the three spatial axes has its IN and OUT size, its window's SIZE, STRIDE and DILATION,
// and its padding BEFORE and AFTER. A thread computes a TILE of neighbouring outputs for WIDTH
// channels, so that it loads their shared inputs once.
#include "kernel.cuh"

enum { MAXIMUM, MEAN, MEAN_WITH_PADS, DEPTHWISE };

using T = X::Value;

/// How far apart the inputs lie that a tile visits along `axis`, and how many they are.
constexpr int spacing(int axis) { return TILE(axis) == 1 ? DILATION(axis) : 1; }
constexpr int patch(int axis) {
  return ((TILE(axis) - 1) * STRIDE(axis) + (SIZE(axis) - 1) * DILATION(axis)) / spacing(axis) + 1;
}

/// The tap by which the tile's output `out` reads the patch's input `in`, or -1.
constexpr int tap_of(int axis, int out, int in) {
  const int reach = in - out * STRIDE(axis);
  return reach >= 0 && reach % DILATION(axis) == 0 && reach / DILATION(axis) < SIZE(axis)
             ? reach / DILATION(axis)
             : -1;
}

constexpr int OUTPUTS_PER_TILE = TILE(0) * TILE(1) * TILE(2);
constexpr int out_of(int output, int axis) {
  return axis == 0   ? output / (TILE(1) * TILE(2))
         : axis == 1 ? output / TILE(2) % TILE(1)
                     : output % TILE(2);
}

/// A large window stays a loop. Its tile is one output.
constexpr int OUTER_UNROLL = patch(0) * patch(1) * patch(2) <= 160 ? 160 : 1;
constexpr int INNER_UNROLL = patch(2) <= 32 ? 32 : 4;

struct Total : Vector<T, WIDTH> {
  INLINE Total() { UNROLL for (T& value : at) value = KIND == MAXIMUM ? lowest<T>() : T(0); }
  INLINE void take(const Args& args, const X::Loaded& x, bool inside, Index tap, Index channel) {
    const auto weights = Weights::load(args, {tap}, channel);
    UNROLL for (int i = 0; i < WIDTH; i++) {
      const T term = KIND == DEPTHWISE ? T(x[i] * weights[i]) : x[i];
      if (inside) at[i] = KIND == MAXIMUM ? fn_max(at[i], term) : T(at[i] + term);
    }
  }
};

/// A maximum loses nothing in 16 bits, where one instruction takes two.
template <class Loaded>
struct PairedMaximum : Loaded {
  INLINE PairedMaximum() {
    UNROLL for (u32& both : this->pair) both =
        narrow_pair(Kind{}, lowest<float>(), lowest<float>());
  }
  INLINE void take(const Args&, const Loaded& x, bool inside, Index, Index) {
    UNROLL for (int i = 0; i < WIDTH / 2; i++) {
      if (inside) this->pair[i] = max_pair(Kind{}, this->pair[i], x.pair[i]);
    }
  }
  using Kind = Choose<SAME<X::Stored, half>, half, bfloat>::Type;
};

/// How many taps of the output at `out` count in a mean.
INLINE Index counted(const Args& args, int axis, Index out) {
  const Index low = KIND == MEAN ? 0 : -BEFORE(axis);
  const Index high = IN(axis) + (KIND == MEAN ? 0 : AFTER(axis));
  Index count = 0;
  for (int tap = 0; tap < SIZE(axis); tap++) {
    const Index at = out * STRIDE(axis) - BEFORE(axis) + tap * DILATION(axis);
    count += at >= low && at < high;
  }
  return count;
}

KERNEL {
  Index image = thread_number(args);
  const Index channel = peel(image, over_up(CHANNELS, WIDTH)) * WIDTH;
  Index out[3], in[3];
  UNROLL for (int axis = 2; axis >= 0; axis--) {
    out[axis] = peel(image, over_up(OUT(axis), TILE(axis))) * TILE(axis);
    in[axis] = out[axis] * STRIDE(axis) - BEFORE(axis);
  }
  begin();
  if (image >= IMAGES) return;

  Choose<KIND == MAXIMUM && X::PAIRED, PairedMaximum<X::Loaded>, Total>::Type
      totals[OUTPUTS_PER_TILE];
  _Pragma("unroll OUTER_UNROLL") for (int line = 0; line < patch(0) * patch(1); line++) {
    _Pragma("unroll INNER_UNROLL") for (int w = 0; w < patch(2); w++) {
      const int place[3] = {line / patch(1) * spacing(0), line % patch(1) * spacing(1),
                            w * spacing(2)};
      Row from = {image};
      bool inside = true;
      UNROLL for (int axis = 0; axis < 3; axis++) {
        from.at[axis + 1] = in[axis] + place[axis];
        inside &= Unsigned(from.at[axis + 1]) < Unsigned(IN(axis));
      }
      X::Loaded x = {};
      if (inside) x = X::load(args, from, channel);
      UNROLL for (int output = 0; output < OUTPUTS_PER_TILE; output++) {
        int tap = 0;
        UNROLL for (int axis = 0; axis < 3; axis++) {
          const int along = tap_of(axis, out_of(output, axis), place[axis]);
          tap = tap < 0 || along < 0 ? -1 : tap * SIZE(axis) + along;
        }
        // Padding is zeros, which only a maximum must leave out.
        if (tap >= 0) totals[output].take(args, x, inside || KIND != MAXIMUM, tap, channel);
      }
    }
  }

  UNROLL for (int output = 0; output < OUTPUTS_PER_TILE; output++) {
    Row to = {image};
    bool inside = true;
    Index count = 1;
    UNROLL for (int axis = 0; axis < 3; axis++) {
      to.at[axis + 1] = out[axis] + out_of(output, axis);
      inside &= to.at[axis + 1] < OUT(axis);
      if (KIND == MEAN || KIND == MEAN_WITH_PADS) count *= counted(args, axis, to.at[axis + 1]);
    }
    Vector<T, WIDTH> result;
    UNROLL for (int i = 0; i < WIDTH; i++) result.at[i] = fn_div(T(totals[output][i]), T(count));
    if (inside) finish(args, to, channel, result);
  }
}
