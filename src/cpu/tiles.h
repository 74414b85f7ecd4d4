// What the jobs for products need in order to feed tile registers.
#pragma once

#include <array>
#include <limits>

#include "cpu/packing.h"

namespace conrod::cpu {

/// What a row of `words` is padded to, so that `kernels` can take it in whole runs.
int64_t padded_words(const simd::ProductKernels& kernels, int64_t words);
/// The spacing of such rows, which keeps those of one tile out of each other's cache sets.
int64_t tile_pitch(int64_t words);
/// The longest run that divides `words` neighbours evenly.
int64_t tile_run(int64_t words);

/// Narrows rows of floats through `halves`. If that is null, it copies rows that are words already.
void stage_words(const simd::HalfKernels* halves, const simd::Narrowing& rows);

/// Finds the tiles that hold a block's rows. They may reach `simd::kTileSide` rows past its last.
class Tiler {
 public:
  Tiler(int64_t spacing, int64_t run) : tiling_{{}, spacing, run} {}

  /// Sets `rows.tiling`, which holds until the next call.
  void cover(Rows& rows);

 private:
  std::array<simd::RowTile, kMostBlockRows> tiles_;
  simd::Tiling tiling_;
};

/// Rows that come in `outer` stretches of `length` items, of `inner` rows each. Every row meets
/// `matrices` matrices.
struct RowNest {
  int64_t outer, length, inner, matrices;
};

/// Cuts of a stretch's items and of a matrix's strips, and what the slowest thread then takes.
struct TileWork {
  Cut blocks;
  Cut bands;
  double cycles = std::numeric_limits<double>::infinity();
};

/// Tile registers outrun a core's share of memory, so this weighs the weights that each thread
/// fetches against its input: `floats_under(items)` for a block.
TileWork divide_for_tiles(const Packing& packing, const RowNest& rows, int threads,
                          FunctionRef<int64_t(int64_t items)> floats_under);

}  // namespace conrod::cpu
