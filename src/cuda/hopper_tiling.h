// Which tilings hopper_product.cu can have, and which of them are worth timing.
#pragma once

#include "cuda/product.h"

namespace conrod::cuda {

/// The parameters of hopper_product.cu that are free to choose.
struct HopperTiling {
  int groups;
  int slabs;
  int tile_n;
  int block_k;
  int split = 1;
  bool halo = false;
  /// The blocks that fit one multiprocessor.
  int occupancy = 1;
  bool one_tile = false;
  bool resident = false;
  int a_stages = 0;
  int b_stages = 0;

  int tile_m() const { return 64 * groups * slabs; }
  int registers() const { return 512 / (groups + 1) / occupancy / 8 * 8; }
  /// What a warpgroup can have once the helper warps gave up theirs.
  int most_registers() const {
    return std::min(232, (registers() * (groups + 1) - 40) / groups / 8 * 8);
  }
  int64_t a_rows(const Product& product) const;
  int64_t shared_bytes(const Product& product) const;
  int64_t tiles(const Product& product, int64_t rows) const;
};
std::string to_string(const HopperTiling& tiling);

/// A rough count of the cycles that `product` takes under `binding`.
double estimate(const Product& product, const HopperTiling& tiling, const ir::Binding& binding,
                const Gpu& gpu);

/// Up to `count` unlike tilings, the likely best first.
std::vector<HopperTiling> promising_hopper_tilings(const Product& product,
                                                   const ir::Binding& binding, const Gpu& gpu,
                                                   size_t count);

}  // namespace conrod::cuda
