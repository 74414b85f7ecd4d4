// The product of product.cuh on Hopper. A helper warp streams activations into shared memory,
// another streams the packed weights, and the warpgroups multiply them and apply the epilogue.
//
//   HAS_DEPTH               whether windows have three axes rather than two
//   GROUPS, TILE_N          each of GROUPS warpgroups owns SLABS times 64 rows of a tile this wide
//   ONE_TILE                each block has a single tile; otherwise it loops over several
//   A_STAGES, B_STAGES      the depths of the activations' ring and of the weights'
//   RESIDENT                a block's weights are loaded once, and stay
//   HALO                    a patch is loaded once, and its taps are read by moving the descriptor;
//                           the BOX then includes the padding
//   SPLIT                   the depth is split over a cluster, which sums through shared memory
//   REGISTERS, CONSUMER_REGISTERS   per thread at launch, and once the helpers gave theirs up
#include "hopper.cuh"
// After the wrappers, whose parameters share names with a group's macros.
#include "product.cuh"

constexpr int TILE_M = 64 * SLABS * GROUPS, TILES_N = (COLUMNS + TILE_N - 1) / TILE_N;
constexpr int CONSUMERS = 128 * GROUPS, HELPERS = 64, HELPER_REGISTERS = 40;

constexpr int TAPS = HALO ? PLANE_TAPS : 1;  // weight steps to an activation step
constexpr int A_STEPS = SIZE(0) * CHANNEL_BLOCKS * PLANE_TAPS / TAPS / SPLIT;
constexpr int B_STEPS = A_STEPS * TAPS;
constexpr bool A_REUSED = !ONE_TILE || A_STEPS > A_STAGES;
constexpr bool B_REUSED = !RESIDENT && (!ONE_TILE || B_STEPS > B_STAGES);

constexpr int A_ROWS = TILE_M + HALO * ((SIZE(1) - 1) * HALO_PITCH + SIZE(2) - 1);
constexpr int A_BYTES = (A_ROWS * ROW_BYTES + 1023) / 1024 * 1024, B_BYTES = TILE_N * ROW_BYTES;

// Shared memory, as offsets: the buffers and then their barriers.
constexpr int A_RING = 0;
constexpr int B_RING = A_RING + A_STAGES * A_BYTES;
constexpr int PARTIALS = B_RING + B_STAGES * B_BYTES;
constexpr int A_FULL = PARTIALS + (SPLIT > 1 ? TILE_M * TILE_N * 4 : 0);
constexpr int B_FULL = A_FULL + 8 * A_STAGES;
constexpr int A_EMPTY = B_FULL + 8 * B_STAGES;
constexpr int B_EMPTY = A_EMPTY + 8 * A_STAGES;
constexpr int PARTIALS_FULL = B_EMPTY + 8 * B_STAGES;

static_assert(PARTIALS_FULL + 8 <= SHARED_BYTES);
static_assert(SPLIT == 1 || (ONE_TILE && TILE_M % (8 * SPLIT) == 0));
static_assert(A_STAGES > 1 || !A_REUSED, "a stage is released one step late");
static_assert(B_STAGES > 1 || !B_REUSED, "a stage is released one step late");
static_assert(WIDTH == (SPLIT > 1 ? 4 : 8));

template <int STAGES>
struct Ring {
  u32 stage = 0, phase = 0;
  INLINE void advance() {
    if (++stage == STAGES) stage = 0, phase ^= 1;
  }
};

struct Tile {
  u32 row, column;
  bool first, last;
};

INLINE u32 split_rank() { return blockIdx.x % SPLIT; }

template <class Visit>
INLINE void for_each_tile(const Args& args, Visit visit) {
  const u32 tiles_m = (u32(ROWS) + TILE_M - 1) / TILE_M;
  const u32 tiles = tiles_m * TILES_N, first = blockIdx.x / SPLIT;
  ROLLED for (u32 t = first; ONE_TILE || t < tiles; t += gridDim.x) {
    visit(Tile{in_direction(args, t / TILES_N, tiles_m) * TILE_M, t % TILES_N * TILE_N, t == first,
               ONE_TILE || t + gridDim.x >= tiles});
    if (ONE_TILE) break;
  }
}

/// The output's row for one of the product's, or -1 if that is not stored.
INLINE int output_row(const Args& args, u32 row) {
  if (row >= u32(ROWS)) return -1;
  if (!HALO) return row;
  const Pixel p = pixel_of(args, row);
  return p.w < OUT(2) && p.h < OUT(1) ? int(((p.n * OUT(0) + p.d) * OUT(1) + p.h) * OUT(2) + p.w)
                                      : -1;
}

// ---- The helper warps

/// Tells the consumers that this warp's barriers exist. True in the one thread that goes on.
INLINE bool publish_barriers() {
  __syncwarp();
  announce<CONSUMERS + HELPERS>();
  return elect();
}

INLINE void stream_activations(const Args& args, u32 smem, const TensorMap& map) {
  if (elect()) {
    init_barriers<A_STAGES>(smem + A_FULL, 1);
    init_barriers<A_REUSED * A_STAGES>(smem + A_EMPTY, 4 * GROUPS);
    prefetch(map);
  }
  if (!publish_barriers()) return;
  if (!A_REUSED) {
    for (int i = 0; i < A_STEPS; i++) arrive_expecting(smem + A_FULL + 8 * i, A_ROWS * ROW_BYTES);
  }
  Ring<A_STAGES> ring;
  for_each_tile(args, [&](const Tile& tile) {
    Pixel at = corner_of(args, tile.row);
    if (IM2COL) pin(at.w), pin(at.h), pin(at.n);  // worked out before the wait
    if (tile.first) wait_for_earlier_kernels();
    constexpr int UNROLLED = A_REUSED ? 1 : A_STEPS;
    _Pragma("unroll UNROLLED") for (u32 i = 0; i < A_STEPS; i++, ring.advance()) {
      const u32 to = smem + A_RING + ring.stage * A_BYTES, full = smem + A_FULL + 8 * ring.stage;
      if (A_REUSED) {
        await(smem + A_EMPTY + 8 * ring.stage, ring.phase ^ 1);
        arrive_expecting(full, A_ROWS * ROW_BYTES);
      }
      const u32 step = split_rank() * A_STEPS + i;
      const u32 tap = step % (PLANE_TAPS / TAPS), block = step / (PLANE_TAPS / TAPS);
      const int channel = block % CHANNEL_BLOCKS * ROW_BYTES / 2;  // the map counts in 16 bits
      if (IM2COL) {
        load_pixels<HAS_DEPTH>(to, map, full, channel, at,
                               {int(tap % SIZE(2) * DILATION(2)), int(tap / SIZE(2) * DILATION(1)),
                                int(block / CHANNEL_BLOCKS * DILATION(0))});
      } else {
        load_rows(to, map, full, channel, tile.row);
      }
    }
  });
}

/// Weights are constant, so this warp runs ahead of the earlier kernels.
INLINE void stream_weights(const Args& args, u32 smem) {
  if (elect()) {
    init_barriers<RESIDENT ? 1 : B_STAGES>(smem + B_FULL, 1);
    init_barriers<B_REUSED * B_STAGES>(smem + B_EMPTY, 4 * GROUPS);
  }
  if (!publish_barriers()) return;
  if (RESIDENT) arrive_expecting(smem + B_FULL, B_STEPS * B_BYTES);
  Ring<B_STAGES> ring;
  for_each_tile(args, [&](const Tile& tile) {
    if (RESIDENT && !tile.first) return;
    const char* from = static_cast<const char*>(args.input[WEIGHTS]) +
                       split_rank() * B_STEPS * STEP_BYTES + tile.column * ROW_BYTES;
    ROLLED for (int i = 0; i < B_STEPS; i++, ring.advance()) {
      // While the earlier kernels finish, bring what the ring cannot hold at least into L2.
      if (ONE_TILE && B_REUSED && i == B_STAGES && tile.row == 0) {
        ROLLED for (int j = i; j < B_STEPS; j++) prefetch_bytes(from + j * STEP_BYTES, B_BYTES);
      }
      const u32 full = smem + B_FULL + (RESIDENT ? 0 : 8 * ring.stage);
      if (B_REUSED) await(smem + B_EMPTY + 8 * ring.stage, ring.phase ^ 1);
      if (!RESIDENT) arrive_expecting(full, B_BYTES);
      load_bytes(smem + B_RING + ring.stage * B_BYTES, from + i * STEP_BYTES, full, B_BYTES);
    }
  });
}

// ---- The warpgroups

/// The first of the eight rows that a warp holds as `line`.
INLINE u32 band_of(u32 warp, int line) {
  return warp / 4 * SLABS * 64 + line / 2 * 64 + warp % 4 * 16 + line % 2 * 8;
}

INLINE void multiply(Sums& sums, u32 smem, u32 warp, Ring<A_STAGES>& a, Ring<B_STAGES>& b) {
  const u32 base = (smem & 0x3ffff) / 16;  // in a cluster, the upper bits hold the block's rank
  u32 a_held = 0, b_held = 0;
  const auto release = [&](bool activations) {
    if (A_REUSED && activations && threadIdx.x % 32 == 0) arrive(smem + A_EMPTY + 8 * a_held);
    if (B_REUSED && threadIdx.x % 32 == 0) arrive(smem + B_EMPTY + 8 * b_held);
  };
  pin(sums.at);
  constexpr int UNROLLED = A_REUSED || B_REUSED || HALO ? 1 : A_STEPS;
  _Pragma("unroll UNROLLED") for (int i = 0; i < A_STEPS; i++) {
    await(smem + A_FULL + 8 * a.stage, a.phase);
    UNROLL for (int tap = 0; tap < TAPS; tap++) {
      if (!RESIDENT) await(smem + B_FULL + 8 * b.stage, b.phase);
      const u32 row = warp / 4 * SLABS * 64 + tap / SIZE(2) * HALO_PITCH + tap % SIZE(2);
      const u32 a_at = base + (A_RING + a.stage * A_BYTES + row * ROW_BYTES) / 16;
      const u32 b_at = base + (B_RING + (RESIDENT ? i * TAPS + tap : b.stage) * B_BYTES) / 16;
      begin_products();
      UNROLL for (int k = 0; k < ROW_BYTES / 32; k++) {
        UNROLL for (int slab = 0; slab < SLABS; slab++) {
          wgmma<Element, TILE_N, ROW_BYTES>(sums.at[slab], a_at + slab * 4 * ROW_BYTES + k * 2,
                                            b_at + k * 2);
        }
      }
      commit_products();
      if (B_REUSED || (A_REUSED && tap == 0)) {
        await_products<1>();
        if (i > 0 || tap > 0) release(tap == 0);
      }
      b_held = b.stage;
      b.advance();
    }
    a_held = a.stage;
    a.advance();
  }
  await_products<0>();
  pin(sums.at);
  if (!ONE_TILE) release(true);
}

struct WholeEnding : DirectEnding {
  INLINE WholeEnding(const Args& args, const Tile& tile, u32 warp)
      : DirectEnding(tile.column, [&](int line) {
          return output_row(args, tile.row + band_of(warp, line) + threadIdx.x % 32 / 4);
        }) {}

  INLINE void store(const Args& args, Sums& sums, char*, u32, u32) {
    DirectEnding::store(args, sums);
  }
};

/// Each block of the cluster finishes SLICE rows of the tile. It receives their partial sums in
/// fours, ordered by sender, band of eight rows, half of a run, and lane.
class SplitEnding {
 public:
  INLINE SplitEnding(const Args& args, const Tile& tile, u32) {
    UNROLL for (int piece = 0; piece < PIECES; piece++) {
      const u32 v = piece * CONSUMERS + threadIdx.x, half_run = v % (2 * TILE_N) / 32;
      columns_[piece] = tile.column + half_run / 2 * 32 + v % 4 * 8 + half_run % 2 * 4;
      const u32 row = tile.row + split_rank() * SLICE + v / (2 * TILE_N) * 8 + v % 32 / 4;
      rows_[piece] = v < VECTORS && columns_[piece] < COLUMNS ? output_row(args, row) : -1;
    }
    await_cluster();
  }

  INLINE void fetch_early(const Args& args) {
    UNROLL for (int piece = 0; piece < PIECES; piece++) {
      if (rows_[piece] >= 0) loaded_[piece] = Epilogue::load(args, {rows_[piece]}, columns_[piece]);
    }
  }

  INLINE void store(const Args& args, Sums& sums, char* shared, u32 smem, u32 warp) {
    UNROLL for (int line = 0; line < Sums::LINES; line++) {
      const u32 band = band_of(warp, line), owner = band / SLICE;
      const u32 to =
          PARTIALS + (split_rank() * VECTORS + band % SLICE * TILE_N / 4 + threadIdx.x % 32) * 16;
      const u32 theirs = in_block(smem, owner);
      UNROLL for (int h = 0; h < 2 * Sums::RUNS; h++) {
        const int run = h / 2, i = h % 2 * 4;
        const auto bits = [&](int j) { return fn_bitcast<u32>(sums(line, run, i + j)); };
        const uint4 four = {bits(0), bits(1), bits(2), bits(3)};
        if (owner == split_rank()) {
          *reinterpret_cast<uint4*>(shared + to + h * 512) = four;
        } else {
          send(theirs + to + h * 512, theirs + PARTIALS_FULL, four);
        }
      }
    }
    // This block's own sums, and then those of the others.
    await_announcements<CONSUMERS>();
    await(smem + PARTIALS_FULL, 0);
    UNROLL for (int piece = 0; piece < PIECES; piece++) {
      if (rows_[piece] < 0) continue;
      const auto* from = reinterpret_cast<const Vector<Sum, WIDTH>*>(shared + PARTIALS) +
                         piece * CONSUMERS + threadIdx.x;
      Vector<Sum, WIDTH> total = {};
      UNROLL for (int sender = 0; sender < SPLIT; sender++) {
        const Vector<Sum, WIDTH> part = from[sender * VECTORS];
        UNROLL for (int i = 0; i < WIDTH; i++) total.at[i] += part[i];
      }
      finish(args, {rows_[piece]}, columns_[piece], Scaling(args, columns_[piece])(total),
             loaded_[piece]);
    }
  }

 private:
  static constexpr int SLICE = TILE_M / SPLIT, VECTORS = SLICE * TILE_N / 4;
  static constexpr int PIECES = (VECTORS + CONSUMERS - 1) / CONSUMERS;
  int rows_[PIECES], columns_[PIECES];
  Epilogue::Loaded loaded_[PIECES];
};

INLINE void consume(const Args& args, char* shared, u32 smem, u32 warp) {
  Ring<A_STAGES> a;
  Ring<B_STAGES> b;
  for_each_tile(args, [&](const Tile& tile) {
    Sums sums(args, tile.column, split_rank() == 0);
    Choose<SPLIT == 1, WholeEnding, SplitEnding>::Type ending(args, tile, warp);
    if (tile.first) {
      await_announcements<CONSUMERS + HELPERS>();
      wait_for_earlier_kernels();
    }
    if (tile.last) admit_next_kernel();
    ending.fetch_early(args);
    if (RESIDENT && tile.first) await(smem + B_FULL, 0);
    multiply(sums, smem, warp, a, b);
    ending.store(args, sums, shared, smem, warp);
  });
}

extern "C" __global__ void __maxnreg__(REGISTERS)
    run(const __grid_constant__ Args args, const __grid_constant__ TensorMap map) {
  extern __shared__ __align__(1024) char shared[];
  const u32 smem = u32(__cvta_generic_to_shared(shared));
  const u32 warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  if (SPLIT > 1) {
    if (warp == 0 && elect()) init_barriers<1>(smem + PARTIALS_FULL, 1);
    __syncwarp();  // that compiles to a write by every lane
    if (warp == 0 && elect())
      arrive_expecting(smem + PARTIALS_FULL, (SPLIT - 1) * TILE_M / SPLIT * TILE_N * 4);
    __syncwarp();
    arrive_in_cluster();
  }
  if (warp < 4 * GROUPS) {
    if constexpr (CONSUMER_REGISTERS > REGISTERS) raise_registers<CONSUMER_REGISTERS>();
    consume(args, shared, smem, warp);
  } else {
    if constexpr (CONSUMER_REGISTERS > REGISTERS) lower_registers<HELPER_REGISTERS>();
    // The helpers need nothing of other blocks, but racecheck hangs unless every thread waits.
    if (SPLIT > 1) await_cluster();
    if (warp % 4 == 0) stream_activations(args, smem, map);
    if (warp % 4 == 1) stream_weights(args, smem);
  }
}
