// Two pointwise layers of X(row, channel) with few channels between them, as in squeeze and
// excitation. A block's warps share the first layer's depth for 16 rows, and then each takes 32 of
// the second layer's columns. Blocks that differ only in those repeat the first layer.
//
//   ROWS, DEPTH, HIDDEN, COLUMNS   the rows, and the channels before, between and after the layers
//   FIRST_WEIGHTS, FIRST_SHIFTS, WEIGHTS, SHIFTS   the inputs that hold the constants
#include "slab.cuh"

constexpr int DEPTH_BLOCKS = blocks_of(DEPTH), HIDDEN_RUNS = blocks_of(HIDDEN);
constexpr int OWN_BLOCKS = blocks_of(DEPTH_BLOCKS, WARPS);
constexpr int SPLIT = DEPTH_BLOCKS < WARPS ? DEPTH_BLOCKS : WARPS;

struct Shared {
  Block first_weights[HIDDEN_RUNS][DEPTH_BLOCKS], weights[WARPS][HIDDEN_RUNS];
  Shifts first_shifts[HIDDEN_RUNS], shifts[WARPS];
  Partial partials[HIDDEN_RUNS][SPLIT];
  Piece hidden[HIDDEN_RUNS][2][32];
};
static_assert(sizeof(Shared) <= SHARED_BYTES && HIDDEN_RUNS <= WARPS);

/// Leaves each warp's share of the first layer's sums in `partials`.
INLINE void squeeze(const Args& args, Index top, Shared& shared) {
  Piece x[OWN_BLOCKS][2];
  UNROLL for (int i = 0; i < 2 * OWN_BLOCKS; i++) {
    const Index row = top + own_row(i % 2);
    const int channel = 32 * (i / 2 * WARPS + warp()) + own_column();
    x[i / 2][i % 2] = kept_if(row < ROWS && channel < DEPTH,
                              X::load(args, {min(row, ROWS - 1)}, min(channel, DEPTH - 8)));
  }
  await_constants();
  if (warp() >= SPLIT) return;
  Slab slabs[HIDDEN_RUNS];
  UNROLL for (int i = 0; i < OWN_BLOCKS; i++) {
    const int block = i * WARPS + warp();
    if (block >= DEPTH_BLOCKS) break;
    UNROLL for (int run = 0; run < HIDDEN_RUNS; run++) {
      slabs[run].multiply(x[i], Factors(shared.first_weights[run][block]));
    }
  }
  UNROLL for (int run = 0; run < HIDDEN_RUNS; run++) slabs[run].put(shared.partials[run][warp()]);
}

/// Adds up the warp's run of the hidden channels, and applies the first formula.
INLINE void activate(const Args& args, Index top, Shared& shared) {
  Slab slab;
  slab.start_from(shared.first_shifts[warp()]);
  UNROLL for (const Partial& partial : shared.partials[warp()]) slab.add(partial);
  const int column = 32 * warp() + own_column();
  UNROLL for (int line = 0; line < 2; line++) {
    const Index row = top + own_row(line);
    Piece piece = {};
    if (row < ROWS && column < HIDDEN)
      piece = first_result(slab.row(line), First::load(args, {row}, column));
    // Past the last channel a formula may give NaN, which a weight of zero does not remove.
    UNROLL for (int i = 0; i < 8; i++) {
      if (HIDDEN % 8 != 0 && column + i >= HIDDEN) piece.pair[i / 2] &= i % 2 == 0 ? 0 : 0xffff;
    }
    shared.hidden[warp()][line][lane()] = piece;
  }
}

INLINE void excite(const Args& args, Index top, int left, const Shared& shared) {
  Slab slab;
  slab.start_from(shared.shifts[warp()]);
  UNROLL for (int run = 0; run < HIDDEN_RUNS; run++) {
    const Piece hidden[2] = {shared.hidden[run][0][lane()], shared.hidden[run][1][lane()]};
    slab.multiply(hidden, Factors(shared.weights[warp()][run]));
  }
  const int column = left + 32 * warp() + own_column();
  UNROLL for (int line = 0; line < 2; line++) {
    const Index row = top + own_row(line);
    if (row < ROWS && column < COLUMNS) finish(args, {row}, column, slab.row(line));
  }
}

KERNEL {
  extern __shared__ uint4 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  Index tile = block_number(args);
  const int first_run = peel(tile, blocks_of(COLUMNS, 32 * WARPS)) * WARPS;
  fetch_constant(shared.first_weights, args, FIRST_WEIGHTS, 0);
  fetch_constant(shared.first_shifts, args, FIRST_SHIFTS, 0);
  fetch_constant(shared.weights, args, WEIGHTS, first_run);
  fetch_constant(shared.shifts, args, SHIFTS, first_run);
  begin();
  squeeze(args, 16 * tile, shared);
  __syncthreads();
  if (warp() < HIDDEN_RUNS) activate(args, 16 * tile, shared);
  __syncthreads();
  excite(args, 16 * tile, 32 * first_run, shared);
}
