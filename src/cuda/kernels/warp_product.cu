// The product of product.cuh with warp-wide instructions, for any card.
//
//   X, IN, PITCH, CHANNELS   the activations, their D, H and W, and the step between their pixels
//   TILE_M, TILE_N           a block's tile, which a team of warps covers
//   SPLIT                    the teams, which take turns along the depth and add up at the end
//   STAGES                   the steps of each team that are in shared memory
#include "ampere.cuh"
// After the wrappers, whose parameters share names with a group's macros.
#include "product.cuh"

constexpr int TEAM = THREADS / SPLIT, WARPS_N = TILE_N / OWN_N;
constexpr int TILES_N = (COLUMNS + TILE_N - 1) / TILE_N;
constexpr int STEPS = SIZE(0) * PLANE_TAPS * CHANNEL_BLOCKS, TURNS = (STEPS + SPLIT - 1) / SPLIT;
constexpr int PIECES = ROW_BYTES / 16, PER_PIECE = 16 / sizeof(Element);
constexpr int A_BYTES = TILE_M * ROW_BYTES, B_BYTES = TILE_N * ROW_BYTES;

static_assert(TEAM == 32 * WARPS_N * TILE_M / (16 * SLABS) && STAGES > 1);
static_assert(SPLIT * STAGES * (A_BYTES + B_BYTES) <= SHARED_BYTES);
static_assert((SPLIT - 1) * TILE_M * TILE_N * 4 <= SHARED_BYTES);

/// The offset of a 16-byte piece in a tile, spread over the banks as the weights are packed.
INLINE u32 swizzled(u32 row, u32 piece) {
  const u32 at = row * ROW_BYTES + piece * 16;
  return at ^ (at >> 7 & (PIECES - 1)) << 4;
}

INLINE u32 member() { return threadIdx.x % TEAM; }

/// Copies the operands of a step into shared memory. A thread takes one piece of a few rows.
class Fetcher {
 public:
  INLINE Fetcher(const Args& args, u32 top, u32 left)
      : args(args),
        weights_(static_cast<const char*>(args.input[WEIGHTS]) + left * ROW_BYTES + member() * 16) {
    UNROLL for (int pass = 0; pass < PASSES; pass++) {
      // A row past the end repeats the last, and is not stored.
      const u32 row = min(top + row_of(pass), u32(ROWS) - 1);
      const Pixel p = corners_[pass] = corner_of(args, row);
      const Index pixel = IM2COL ? ((Index(p.n) * IN(0) + p.d) * IN(1) + p.h) * IN(2) + p.w : row;
      offsets_[pass] = pixel * PITCH;
    }
  }

  /// A step past the last gives zeros.
  INLINE void operator()(u32 to, u32 step) const {
    const u32 tap = step % PLANE_TAPS, block = step / PLANE_TAPS;
    const int w = tap % SIZE(2) * DILATION(2), h = tap / SIZE(2) * DILATION(1);
    const int d = block / CHANNEL_BLOCKS * DILATION(0);
    const int channel = (block % CHANNEL_BLOCKS * PIECES + member() % PIECES) * PER_PIECE;
    const bool exists = STEPS % SPLIT == 0 || step < STEPS;
    const Index shift = ((d * IN(1) + h) * IN(2) + w) * PITCH + channel;
    UNROLL for (int pass = 0; pass < PASSES; pass++) {
      const Pixel p = corners_[pass];
      bool inside = exists && (CHANNELS % (PIECES * PER_PIECE) == 0 || channel < CHANNELS);
      if (IM2COL) {
        inside &=
            u32(p.w + w) < u32(IN(2)) && u32(p.h + h) < u32(IN(1)) && u32(p.d + d) < u32(IN(0));
      }
      if (TILE_M * PIECES % TEAM == 0 || row_of(pass) < TILE_M) {
        copy_async(to + swizzled(row_of(pass), member() % PIECES),
                   X::data(args) + (inside ? offsets_[pass] + shift : 0), inside);
      }
    }
    UNROLL for (int done = 0; done < B_BYTES; done += TEAM * 16) {
      if (B_BYTES % (TEAM * 16) == 0 || done + member() * 16 < B_BYTES) {
        copy_async(to + A_BYTES + done + member() * 16,
                   weights_ + (exists ? step : 0) * STEP_BYTES + done, exists);
      }
    }
  }

 private:
  static constexpr int PASSES = (TILE_M * PIECES + TEAM - 1) / TEAM;
  static INLINE u32 row_of(int pass) { return (pass * TEAM + member()) / PIECES; }

  const Args& args;
  const char* weights_;
  Pixel corners_[PASSES];
  Index offsets_[PASSES];
};

/// `row` and `column` are the warp's first within the tile.
INLINE void multiply(Sums& sums, u32 stage, u32 row, u32 column) {
  const u32 lane = threadIdx.x % 32;
  UNROLL for (int piece = 0; piece < PIECES; piece += 2) {
    u32 a[SLABS][4];
    UNROLL for (int slab = 0; slab < SLABS; slab++) {
      load_matrices(a[slab],
                    stage + slab * 16 * ROW_BYTES + swizzled(row + lane % 16, piece + lane / 16));
    }
    UNROLL for (int j = 0; j < OWN_N / 16; j++) {
      u32 b[4];
      load_matrices(b, stage + A_BYTES + j * 16 * ROW_BYTES +
                           swizzled(column + lane / 16 * 8 + lane % 8, piece + lane / 8 % 2));
      UNROLL for (int slab = 0; slab < SLABS; slab++) {
        mma(Element{}, sums.at[slab] + 8 * j, a[slab], b[0], b[1]);
        mma(Element{}, sums.at[slab] + 8 * j + 4, a[slab], b[2], b[3]);
      }
    }
  }
}

/// Leaves the total with the first team.
INLINE void add_up_teams(Sums& sums, Sum* shared, u32 team) {
  constexpr int EACH = SLABS * OWN_N / 2;
  const auto own = [&](int i) -> Sum& { return sums.at[i / (OWN_N / 2)][i % (OWN_N / 2)]; };
  const auto slot = [&](u32 of, int i) -> Sum& {
    return shared[((of - 1) * EACH + i) * TEAM + member()];
  };
  __syncthreads();
  if (team > 0) {
    UNROLL for (int i = 0; i < EACH; i++) slot(team, i) = own(i);
  }
  __syncthreads();
  if (team > 0) return;
  UNROLL for (int other = 1; other < SPLIT; other++) {
    UNROLL for (int i = 0; i < EACH; i++) own(i) += slot(other, i);
  }
}

KERNEL {
  extern __shared__ __align__(1024) char shared[];
  const u32 team = threadIdx.x / TEAM, warp = member() / 32;
  const u32 tile = block_number(args);
  const u32 top = tile / TILES_N * TILE_M, left = tile % TILES_N * TILE_N;
  const u32 row = warp / WARPS_N * SLABS * 16, column = warp % WARPS_N * OWN_N;
  const Fetcher fetcher(args, top, left);
  const auto stage = [&](u32 turn) {
    return shared_address(shared) + (team * STAGES + turn % STAGES) * (A_BYTES + B_BYTES);
  };
  const auto fetch = [&](u32 turn) {
    if (turn < TURNS) fetcher(stage(turn), turn * SPLIT + team);
    commit_copies();
  };
  DirectEnding ending(left + column, [&](int line) {
    const u32 own = top + row + line * 8 + threadIdx.x % 32 / 4;
    return team == 0 && own < u32(ROWS) ? int(own) : -1;
  });
  begin();
  UNROLL for (int turn = 0; turn < STAGES - 1; turn++) fetch(turn);
  Sums sums(args, left + column, team == 0);
  ending.fetch_early(args);
  ROLLED for (u32 turn = 0; turn < TURNS; turn++) {
    await_copies<STAGES - 2>();
    __syncthreads();
    fetch(turn + STAGES - 1);
    multiply(sums, stage(turn), row, column);
  }
  if constexpr (SPLIT > 1) add_up_teams(sums, reinterpret_cast<Sum*>(shared), team);
  ending.store(args, sums);
}
