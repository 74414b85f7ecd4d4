#include "cuda/hopper_tiling.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"

namespace conrod::cuda {
namespace {

constexpr int64_t kHalfOfShared = int64_t{113} * 1024;

int64_t taps_per_load(const Product& product, const HopperTiling& tiling) {
  return tiling.halo ? product.window.size[1] * product.window.size[2] : 1;
}

/// Over the whole depth, before it is split.
int64_t loads_of(const Product& product, const HopperTiling& tiling) {
  return element_count(product.window.size) * ceil_div(product.words(), tiling.block_k) /
         taps_per_load(product, tiling);
}

/// Makes the rings as deep as shared memory allows. False if they cannot be deep enough.
bool deepen(const Product& product, HopperTiling& tiling, const Gpu& gpu) {
  constexpr int64_t kDeepest = 36;
  const int64_t taps = taps_per_load(product, tiling);
  const int64_t loads = loads_of(product, tiling) / tiling.split;
  const int64_t room = tiling.occupancy == 2 ? kHalfOfShared : gpu.shared_bytes;
  const int64_t most_loads = tiling.one_tile ? loads : std::max<int64_t>(4 * loads, 8);
  for (int64_t depth = std::min(most_loads * taps, kDeepest);
       depth >= std::min<int64_t>(most_loads * taps, 3); --depth) {
    tiling.a_stages =
        static_cast<int>(std::min(most_loads, std::max<int64_t>(2, ceil_div(depth, taps))));
    tiling.b_stages = static_cast<int>(tiling.resident ? loads * taps : depth);
    if (tiling.shared_bytes(product) <= room) return true;
  }
  return false;
}

bool has_registers(const HopperTiling& tiling) {
  // ptxas checks a product's width against the registers at launch, whatever is raised later.
  return tiling.tile_n / 2 + 26 <= tiling.registers() &&
         tiling.slabs * tiling.tile_n / 2 + 56 <= tiling.most_registers();
}

/// Settles how the tiles are dealt out and what stays in shared memory. False if nothing fits.
bool complete(const Product& product, HopperTiling& tiling, int64_t rows, const Gpu& gpu) {
  const int64_t most_rows_in_box = product.is_pointwise() ? 256 : 1024;
  const int64_t slots = int64_t{gpu.multiprocessors} * tiling.occupancy;
  const int64_t tiles = tiling.tiles(product, rows);
  if (!has_registers(tiling) || tiling.a_rows(product) > most_rows_in_box) return false;
  if (tiling.split > 1 &&
      (loads_of(product, tiling) % tiling.split != 0 || tiles * tiling.split > slots ||
       tiling.slabs > 1 || tiling.tile_n > 128)) {
    return false;
  }
  tiling.one_tile = tiles * tiling.split <= slots;
  tiling.resident = tiling.one_tile || ceil_div(product.columns(), tiling.tile_n) <= slots / 16;
  if (tiling.resident && deepen(product, tiling, gpu)) return true;
  tiling.resident = false;
  return deepen(product, tiling, gpu);
}

std::vector<HopperTiling> shapes_for(const Product& product) {
  const int64_t words = product.words();
  std::vector<int> blocks = {words <= 16 ? 16 : words <= 32 ? 32 : 64};
  if (words > 64 && words < 256 && round_up(words, 32) < round_up(words, 64)) blocks.push_back(32);
  std::vector<HopperTiling> shapes;
  for (int tile_n = 32; tile_n <= 256; tile_n += 32) {
    // A narrower tile would need no more of them.
    if (tile_n > 32 &&
        ceil_div(product.columns(), tile_n) == ceil_div(product.columns(), tile_n - 32))
      continue;
    for (const auto& [groups, slabs] :
         {std::pair(1, 1), {1, 2}, {2, 1}, {2, 2}, {3, 1}, {3, 2}, {2, 4}}) {
      for (const int block_k : blocks) shapes.push_back({groups, slabs, tile_n, block_k});
    }
  }
  return shapes;
}

}  // namespace

int64_t HopperTiling::a_rows(const Product& product) const {
  if (!halo) return tile_m();
  return tile_m() + (product.window.size[1] - 1) * product.box(true)[2].value() +
         product.window.size[2] - 1;
}

int64_t HopperTiling::shared_bytes(const Product& product) const {
  const int64_t row_bytes = int64_t{2} * block_k;
  const int64_t partials = split > 1 ? int64_t{4} * tile_m() * tile_n : 0;
  return a_stages * (round_up(a_rows(product) * row_bytes, 1024) + 16) +
         b_stages * (tile_n * row_bytes + 16) + partials + 8;
}

int64_t HopperTiling::tiles(const Product& product, int64_t rows) const {
  return ceil_div(rows, tile_m()) * ceil_div(product.columns(), tile_n);
}

std::string to_string(const HopperTiling& t) {
  return fmt::format("{}x{}x{} in {} by {}{}{}", t.tile_m(), t.tile_n, t.block_k, t.groups,
                     t.occupancy, t.split > 1 ? fmt::format(" split {}", t.split) : "",
                     t.halo ? " halo" : "");
}

double estimate(const Product& product, const HopperTiling& t, const ir::Binding& binding,
                const Gpu& gpu) {
  // In cycles, and bytes a cycle, of one multiprocessor.
  constexpr double kLoadLatency = 900;
  constexpr double kSharedFeed = 32;
  constexpr double kSoleFeed = 56;
  constexpr double kExchange = 900;
  constexpr double kLateStart = 700;
  const auto real = [](int64_t count) { return static_cast<double>(count); };

  const int64_t blocks =
      std::max<int64_t>(1, t.tiles(product, product.rows(t.halo).evaluate(binding)) * t.split);
  const int64_t each = ceil_div(blocks, gpu.multiprocessors);
  const double loads = real(loads_of(product, t) / t.split);
  const double steps = loads * real(taps_per_load(product, t));
  const double feed =
      std::clamp(kSharedFeed * gpu.multiprocessors / real(blocks), kSharedFeed, kSoleFeed);

  // A narrow product is bound by reading its operands from shared memory.
  const double instruction = std::max(t.tile_n / 2.0, (64 + t.tile_n) / 4.0);
  const double multiply = steps * (t.block_k / 16.0 * t.groups * t.slabs * instruction + 16);
  const double weights_share = !t.resident ? 1 : t.one_tile ? 0.25 : 1 / real(each);
  const double bytes = loads * real(t.a_rows(product)) * std::max(2 * t.block_k, 48) +
                       weights_share * steps * t.tile_n * 2 * t.block_k;
  const double results =
      real(t.tile_m()) * real(std::min<int64_t>(t.tile_n, product.columns())) / t.split;
  const double ending = results * real(product.ending_bytes()) / feed;
  const double waiting =
      kLoadLatency * std::max(loads / t.a_stages, t.resident ? 0 : steps / t.b_stages);

  // Two blocks on a multiprocessor hide each other's endings and waits.
  const bool paired = t.occupancy == 2 && each > 1;
  const double tile = paired ? std::max({multiply, bytes / feed + ending,
                                         (std::max(multiply, waiting) + ending + 400) / 2})
                             : std::max({multiply, bytes / feed, waiting}) + ending + 400;
  return real(each) * tile + (t.split > 1 ? kExchange : 0) + (t.occupancy == 1 ? kLateStart : 0);
}

std::vector<HopperTiling> promising_hopper_tilings(const Product& product,
                                                   const ir::Binding& binding, const Gpu& gpu,
                                                   size_t count) {
  std::multimap<double, HopperTiling> ranked;
  for (const bool halo : {false, true}) {
    if (halo && !product.allows_halo()) continue;
    const int64_t rows = std::max<int64_t>(1, product.rows(halo).evaluate(binding));
    for (const HopperTiling& shape : shapes_for(product)) {
      for (const auto& [split, occupancy] :
           {std::pair(1, 1), {1, 2}, {2, 1}, {2, 2}, {4, 1}, {4, 2}, {8, 2}}) {
        HopperTiling tiling{shape.groups, shape.slabs, shape.tile_n, shape.block_k,
                            split,        halo,        occupancy};
        if (complete(product, tiling, rows, gpu))
          ranked.emplace(estimate(product, tiling, binding, gpu), tiling);
      }
    }
  }
  // The estimate is rough, so spread the bets over tile shapes.
  const int most_of_one_shape = count > 10 ? 4 : 2;
  const double hopeless = count > 10 ? 2.5 : 1.8;
  std::vector<HopperTiling> chosen;
  std::map<std::pair<int, int>, int> taken;
  for (const auto& [cycles, tiling] : ranked) {
    if (chosen.size() == count || cycles > hopeless * ranked.begin()->first) break;
    if (++taken[{tiling.tile_m(), tiling.tile_n}] <= most_of_one_shape) chosen.push_back(tiling);
  }
  return chosen;
}

}  // namespace conrod::cuda
