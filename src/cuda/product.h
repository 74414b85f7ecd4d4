// Convolutions and matrix products as Hopper's kernel sees them.
#pragma once

#include <vector>

#include "cuda/chain.h"
#include "cuda/tactics.h"

namespace conrod::cuda {

struct Product {
  /// [N, C, D, H, W], channels-last.
  plan::Operand x;
  /// [columns, C, ...window], a constant.
  plan::Operand weights;
  ir::Window window;
  /// The output's D, H and W.
  ir::Dims out;
  /// For its formula, which addresses the product's rows and columns by `results`.
  plan::Group group;
  Indexing results;

  int64_t channels() const { return x.shape[1].value(); }
  int64_t columns() const { return weights.shape[0].value(); }
  /// Whether a row is simply a pixel.
  bool is_pointwise() const;
  /// Whether D is more than a second batch axis.
  bool has_depth() const;
  /// The positions along D, H and W that rows run over. A halo's include the padding.
  ir::Dims box(bool halo) const;
  ir::Dim rows(bool halo) const;
  /// Whether the copy engine can fetch its windows.
  bool is_addressable() const;
  bool allows_halo() const;
};

/// The parameters of hopper_product.cu that are free to choose.
struct Tiling {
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
  bool operator==(const Tiling&) const = default;
};
std::string to_string(const Tiling& tiling);

/// The bytes that the formula loads for each result, once the bias is taken out.
int64_t fetched_bytes(const Product& product);

/// A rough count of the cycles that `product` takes under `binding`.
double estimate(const Product& product, const Tiling& tiling, const ir::Binding& binding,
                const Gpu& gpu);

/// Up to `count` unlike tilings, the likely best first.
std::vector<Tiling> promising_tilings(const Product& product, const ir::Binding& binding,
                                      const Gpu& gpu, size_t count);

/// Appends the stage that runs `product` on the chain's inputs. Of several tilings, each binding
/// takes the one with the best estimate.
void add_product(Chain& chain, Toolbox& toolbox, Product product,
                 const std::vector<Tiling>& tilings);

}  // namespace conrod::cuda
