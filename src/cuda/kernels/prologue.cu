// A pointwise layer whose input is a formula, such as a tensor times the gate of each channel.
// A team of warps takes 16 rows, and blocks that differ only in their columns repeat the formula.
//
//   ROWS, DEPTH, COLUMNS   the product's size
//   RUNS                   a block's runs of 32 columns
//   SPLIT                  the warps of a team, which take turns along the depth
//   AHEAD                  how many of its turns a warp loads at once
//   WEIGHTS, SHIFTS        the inputs that hold the constants
#include "slab.cuh"

constexpr int DEPTH_BLOCKS = blocks_of(DEPTH), TEAMS = WARPS / SPLIT;
/// The runs that a warp finishes.
constexpr int OWN_RUNS = blocks_of(RUNS, SPLIT);

struct Shared {
  Block weights[RUNS][DEPTH_BLOCKS];
  Shifts shifts[RUNS];
};
/// What a team adds up, if it has several warps.
using Partials = Partial[RUNS][SPLIT];
static_assert(sizeof(Shared) + (SPLIT > 1) * TEAMS * sizeof(Partials) <= SHARED_BYTES);

INLINE int member() { return warp() % SPLIT; }

INLINE void multiply(const Args& args, Index top, const Shared& shared, Slab (&slabs)[RUNS]) {
  ROLLED for (int done = 0; done < DEPTH_BLOCKS; done += SPLIT * AHEAD) {
    const auto block_of = [&](int turn) { return done + turn * SPLIT + member(); };
    First::Loaded loaded[AHEAD][2];
    UNROLL for (int i = 0; i < 2 * AHEAD; i++) {
      // What lies past an end repeats the last, and is not used.
      loaded[i / 2][i % 2] = First::load(args, {min(top + own_row(i % 2), ROWS - 1)},
                                         min(32 * block_of(i / 2) + own_column(), DEPTH - 8));
    }
    if (done == 0) {
      await_constants();
      UNROLL for (int run = 0; run < RUNS * (SPLIT == 1); run++) {
        slabs[run].start_from(shared.shifts[run]);
      }
    }
    UNROLL for (int turn = 0; turn < AHEAD; turn++) {
      const int block = block_of(turn);
      if (DEPTH_BLOCKS % (SPLIT * AHEAD) != 0 && block >= DEPTH_BLOCKS) break;
      Piece x[2] = {first_result({}, loaded[turn][0]), first_result({}, loaded[turn][1])};
      if (DEPTH % 32 != 0 && 32 * block + own_column() >= DEPTH) x[0] = x[1] = {};
      UNROLL for (int run = 0; run < RUNS; run++) {
        slabs[run].multiply(x, Factors(shared.weights[run][block]));
      }
    }
  }
}

KERNEL {
  extern __shared__ uint4 memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  Index tile = block_number(args);
  const int first_run = peel(tile, blocks_of(COLUMNS, 32 * RUNS)) * RUNS;
  const Index top = 16 * (tile * TEAMS + warp() / SPLIT);
  const auto for_own_results = [&](auto visit) {
    UNROLL for (int i = 0; i < 2 * OWN_RUNS; i++) {
      const int run = i / 2 * SPLIT + member(), column = 32 * (first_run + run) + own_column();
      const Index row = top + own_row(i % 2);
      if (run < RUNS && row < ROWS && column < COLUMNS) visit(i / 2, i % 2, row, column);
    }
  };
  fetch_constant(shared.weights, args, WEIGHTS, first_run);
  fetch_constant(shared.shifts, args, SHIFTS, first_run);
  begin();

  Epilogue::Loaded loaded[OWN_RUNS][2];
  for_own_results([&](int own, int line, Index row, int column) {
    loaded[own][line] = Epilogue::load(args, {row}, column);
  });
  Slab slabs[RUNS];
  multiply(args, top, shared, slabs);
  if constexpr (SPLIT > 1) {
    Partials& partials = reinterpret_cast<Partials*>(&shared + 1)[warp() / SPLIT];
    UNROLL for (int run = 0; run < RUNS; run++) slabs[run].put(partials[run][member()]);
    __syncthreads();
    UNROLL for (int own = 0; own < OWN_RUNS; own++) {
      const int run = own * SPLIT + member();
      if (run >= RUNS) break;
      slabs[own].start_from(shared.shifts[run]);
      UNROLL for (const Partial& partial : partials[run]) slabs[own].add(partial);
    }
  }
  for_own_results([&](int own, int line, Index row, int column) {
    finish(args, {row}, column, slabs[own].row(line), loaded[own][line]);
  });
}
