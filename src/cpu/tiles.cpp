#include "cpu/tiles.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace conrod::cpu {

using simd::kTileSide;

int64_t padded_words(const simd::ProductKernels& kernels, int64_t words) {
  return kernels.tiled && words > kTileSide ? round_up(words, kTileSide) : words;
}

int64_t tile_pitch(int64_t words) {
  return words % (int64_t{4} * kTileSide) == 0 ? words + kTileSide : words;
}

int64_t tile_run(int64_t words) {
  int64_t run = kTileSide;
  while (words % run != 0) --run;
  return run;
}

void stage_words(const simd::HalfKernels* halves, const simd::Narrowing& rows) {
  if (halves != nullptr) return halves->narrow(rows);
  copy_matrix(sizeof(float), {rows.in, rows.in_pitch, 1}, {rows.out, rows.out_pitch, 1}, rows.rows,
              rows.count);
  for (int64_t row = 0; rows.count < rows.words && row < rows.rows; ++row) {
    std::fill_n(rows.out + row * rows.out_pitch + rows.count, rows.words - rows.count, 0.F);
  }
}

void Tiler::cover(Rows& rows) {
  size_t count = 0;
  for (int64_t row = 0; row < rows.count; ++count) {
    simd::RowTile& tile = tiles_[count] = {rows.starts[row], 0};
    for (int place = 0; place < kTileSide && row < rows.count; ++place) {
      if (rows.starts[row] - tile.first != place * tiling_.spacing) continue;
      tile.wanted |= 1U << place;
      ++row;
    }
  }
  tiling_.tiles = std::span(tiles_).first(count);
  rows.tiling = &tiling_;
}

TileWork divide_for_tiles(const Packing& packing, const RowNest& rows, int threads,
                          FunctionRef<int64_t(int64_t)> floats_under) {
  // From the cache that the cores share, and what a core's own holds beside a block's other data.
  constexpr double kFloatsPerCycle = 2.5;
  constexpr double kCachedFloats = 192 << 10;
  constexpr double kCyclesPerTask = 300;

  const int64_t strips = packing.strips();
  const int64_t least = ceil_div(rows.length, kMostBlockRows / rows.inner);
  const int64_t most = std::min(rows.length, 2 * least + threads);
  const int64_t step = std::max<int64_t>(1, least / threads / 8);
  TileWork best;
  for (Cut blocks = {rows.length, least}; blocks.count <= most; blocks.count += step) {
    const auto input = static_cast<double>(floats_under(blocks.largest()));
    for (Cut bands = {strips, 1}; bands.count <= std::min<int64_t>(strips, threads);
         ++bands.count) {
      const int64_t per_block = rows.matrices * bands.count;
      const int64_t tasks = ceil_div(rows.outer * blocks.count * per_block, threads);
      const double share = static_cast<double>(bands.largest()) / static_cast<double>(strips);
      const double weights = share * static_cast<double>(packing.size());
      const auto distinct = static_cast<double>(std::min(tasks, per_block));
      const double fetched =
          weights * (weights * distinct > kCachedFloats ? static_cast<double>(tasks) : distinct);
      const double arithmetic =
          static_cast<double>(tasks) *
          (share * packing.cycles(blocks.largest() * rows.inner) + kCyclesPerTask);
      const double streaming = fetched / kFloatsPerCycle;
      const double cycles =
          std::max(arithmetic, streaming) + std::min(arithmetic, streaming) / 4 +
          static_cast<double>(ceil_div(tasks, per_block)) * input / kFloatsPerCycle;
      if (cycles < best.cycles) best = {blocks, bands, cycles};
    }
  }
  return best;
}

}  // namespace conrod::cpu
