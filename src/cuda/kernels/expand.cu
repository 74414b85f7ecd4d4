// A pointwise convolution of X(image, d, h, w, channel), and the depthwise one after it. A block
// expands the patch that its tile of outputs reads into shared memory, and slides the window there.
//
//   DEPTH, CHANNELS           the channels before and after the expansion
//   IN, OUT, SIZE, STRIDE, DILATION, BEFORE   the window as in window.cu, with nothing along D
//   RUNS, TILE, STRIP         a block's runs of 32 channels, its outputs, and those of one thread
//   REACH                     the most pixels of a patch that lie in the image
//   AHEAD                     how many slabs of 16 pixels a warp loads at once
//   LINE_BYTES, RUN_BYTES     the patch's strides, which spread a warp over the banks
//   WEIGHTS, SHIFTS, FILTERS, BIASES   the inputs that hold the two layers' constants
#include "slab.cuh"

constexpr int DEPTH_BLOCKS = blocks_of(DEPTH), TAPS = SIZE(1) * SIZE(2);
constexpr int PIXELS = REACH(1) * REACH(2), PIXEL_BYTES = 32 * sizeof(Element);

constexpr Index patch(int axis) {
  return (TILE(axis) - 1) * STRIDE(axis) + (SIZE(axis) - 1) * DILATION(axis) + 1;
}

/// A float for each of 32 channels.
using Run = Vector<float, WIDTH>[32 / WIDTH];

struct Shared {
  Block weights[RUNS][DEPTH_BLOCKS];
  Shifts shifts[RUNS];
  Run filters[RUNS][TAPS], biases[RUNS];
  uint4 patch[RUNS * RUN_BYTES / 16];

  template <class T>
  INLINE T& at(int h, int w, int column) {
    return *reinterpret_cast<T*>(reinterpret_cast<char*>(patch) + column / 32 * RUN_BYTES +
                                 h * LINE_BYTES + w * PIXEL_BYTES + column % 32 * sizeof(Element));
  }
};
static_assert(sizeof(Shared) <= SHARED_BYTES);

/// Where a block works: its first channel, its first output, and its patch's first input.
struct Place {
  Index image, left, out[3], in[3];

  INLINE explicit Place(const Args& args) : image(block_number(args)) {
    left = peel(image, blocks_of(CHANNELS, 32 * RUNS)) * 32 * RUNS;
    UNROLL for (int axis = 2; axis > 0; axis--) {
      out[axis] = peel(image, over_up(OUT(axis), TILE(axis))) * TILE(axis);
      in[axis] = out[axis] * STRIDE(axis) - BEFORE(axis);
    }
  }

  INLINE bool meets_padding(const Args& args) const {
    return in[1] < 0 || in[2] < 0 || in[1] + patch(1) > IN(1) || in[2] + patch(2) > IN(2);
  }
};

/// One of the patch's pixels that lie in the image, which are numbered line by line.
struct Spot {
  int h, w;
  bool exists;

  INLINE void find(const Args& args, const Place& place, u32 number) {
    h = int(min(max(-place.in[1], Index(0)), patch(1))) + int(number / REACH(2));
    w = int(min(max(-place.in[2], Index(0)), patch(2))) + int(number % REACH(2));
    exists = number < PIXELS && h < patch(1) && w < patch(2) && place.in[1] + h < IN(1) &&
             place.in[2] + w < IN(2);
  }
  INLINE Row row(const Place& place) const {
    return {place.image, 0, place.in[1] + h, place.in[2] + w};
  }
};

INLINE void expand(const Args& args, const Place& place, Shared& shared) {
  ROLLED for (int done = 0; done < PIXELS; done += 16 * WARPS * AHEAD) {
    Spot spots[AHEAD][2];
    Piece x[AHEAD][DEPTH_BLOCKS][2];
    UNROLL for (int i = 0; i < 2 * AHEAD; i++) {
      Spot& spot = spots[i / 2][i % 2];
      spot.find(args, place, done + (i / 2 * WARPS + warp()) * 16 + own_row(i % 2));
      const Row from = spot.exists ? spot.row(place) : Row{};
      UNROLL for (int block = 0; block < DEPTH_BLOCKS; block++) {
        const int channel = 32 * block + own_column();
        x[i / 2][block][i % 2] =
            kept_if(spot.exists && channel < DEPTH, X::load(args, from, min(channel, DEPTH - 8)));
      }
    }
    if (done == 0) await_constants();
    if (done + 16 * warp() >= PIXELS) break;

    UNROLL for (int run = 0; run < RUNS; run++) {
      Slab slabs[AHEAD];
      UNROLL for (Slab& slab : slabs) slab.start_from(shared.shifts[run]);
      UNROLL for (int block = 0; block < DEPTH_BLOCKS; block++) {
        const Factors factors(shared.weights[run][block]);
        UNROLL for (int i = 0; i < AHEAD; i++) slabs[i].multiply(x[i][block], factors);
      }
      const int column = 32 * run + own_column();
      UNROLL for (int i = 0; i < 2 * AHEAD; i++) {
        const Spot& spot = spots[i / 2][i % 2];
        if (!spot.exists || place.left + column >= CHANNELS) continue;
        shared.at<Piece>(spot.h, spot.w, column) = first_result(
            slabs[i / 2].row(i % 2), First::load(args, spot.row(place), place.left + column));
      }
    }
  }
}

INLINE void slide(const Args& args, const Place& place, Shared& shared) {
  constexpr int ACROSS = 32 * RUNS / WIDTH, DOWN = TILE(1) / STRIP(1);
  constexpr int STRIPS = DOWN * (TILE(2) / STRIP(2)), OUTPUTS_PER_STRIP = STRIP(1) * STRIP(2);
  const int column = threadIdx.x % ACROSS * WIDTH, run = column / 32;
  if (place.left + column >= CHANNELS) return;
  Vector<float, WIDTH> filters[TAPS];
  UNROLL for (int tap = 0; tap < TAPS; tap++) {
    filters[tap] = shared.filters[run][tap][column % 32 / WIDTH];
  }
  const Vector<float, WIDTH> biases = shared.biases[run][column % 32 / WIDTH];

  ROLLED for (u32 strip = threadIdx.x / ACROSS; strip < STRIPS; strip += THREADS / ACROSS) {
    const int top = strip % DOWN * STRIP(1), side = strip / DOWN * STRIP(2);
    Vector<float, WIDTH> totals[OUTPUTS_PER_STRIP];
    UNROLL for (auto& total : totals) total = biases;
    // The compiler loads and widens each input once.
    UNROLL for (int tap = 0; tap < TAPS; tap++) {
      UNROLL for (int output = 0; output < OUTPUTS_PER_STRIP; output++) {
        const int h = (top + output / STRIP(2)) * STRIDE(1) + tap / SIZE(2) * DILATION(1);
        const int w = (side + output % STRIP(2)) * STRIDE(2) + tap % SIZE(2) * DILATION(2);
        const auto x = shared.at<Pairs<Element, WIDTH>>(h, w, column);
        UNROLL for (int i = 0; i < WIDTH; i++) totals[output].at[i] += x[i] * filters[tap][i];
      }
    }
    UNROLL for (int output = 0; output < OUTPUTS_PER_STRIP; output++) {
      const Row to = {place.image, 0, place.out[1] + top + output / STRIP(2),
                      place.out[2] + side + output % STRIP(2)};
      const auto is_inside = [&](int axis) {
        return OUT(axis) % TILE(axis) == 0 || to.at[axis + 1] < OUT(axis);
      };
      if (is_inside(1) && is_inside(2)) finish(args, to, place.left + column, totals[output]);
    }
  }
}

KERNEL {
  extern __shared__ uint4 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  const Place place(args);
  const int first_run = place.left / 32;
  fetch_constant(shared.weights, args, WEIGHTS, first_run);
  fetch_constant(shared.shifts, args, SHIFTS, first_run);
  fetch_constant(shared.filters, args, FILTERS, first_run);
  fetch_constant(shared.biases, args, BIASES, first_run);
  if (place.meets_padding(args)) {
    ROLLED for (int i = threadIdx.x; i < RUNS * RUN_BYTES / 16; i += THREADS) shared.patch[i] = {};
  }
  begin();
  expand(args, place, shared);
  __syncthreads();
  slide(args, place, shared);
}
