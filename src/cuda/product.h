// Convolutions and matrix products as our tensor-core kernels see them.
#pragma once

#include <functional>
#include <vector>

#include "cuda/chain.h"
#include "cuda/generated.h"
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
  /// For each column, what the kernel does to a sum before the formula: see `take_columns`.
  std::optional<Tensor> shifts;
  std::optional<Tensor> scales;

  /// Takes the formula's first steps, if they only scale and shift whole columns.
  void take_columns(DType element);

  int64_t channels() const { return x.shape[1].value(); }
  /// The 16-bit words that a pixel's channels take.
  int64_t words() const { return channels() * size_of(x.dtype) / 2; }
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
  /// What the formula loads for each result, and that with what it stores.
  int64_t fetched_bytes() const;
  int64_t ending_bytes() const { return fetched_bytes() + size_of(group.output().dtype); }
};

/// One way to cut a product into tiles, for one of our kernels.
class Tiling {
 public:
  /// Completes a launch, given the address of the activations.
  using Aim = std::function<void(Command& command, void* x)>;

  virtual ~Tiling() = default;
  virtual std::string name() const = 0;
  /// The 16-bit words of a pixel that one step along the depth takes.
  virtual int block_k() const = 0;
  /// A rough count of the cycles that `product` takes under `binding`.
  virtual double cycles(const Product& product, const ir::Binding& binding) const = 0;
  virtual Compiled compile(Toolbox& toolbox, const Product& product) const = 0;
  virtual Aim aim(const Product& product, const ir::Binding& binding) const = 0;
};
using Tilings = std::vector<std::shared_ptr<const Tiling>>;

// Each gives up to `count` unlike tilings, the likely best first.
Tilings hopper_tilings(const Product& product, const ir::Binding& binding, const Gpu& gpu,
                       size_t count);
Tilings warp_tilings(const Product& product, const ir::Binding& binding, const Gpu& gpu,
                     size_t count);

/// The row of the packed weights that holds `column`. Within 32, row 8j + 2q + e holds column
/// 8q + 2j + e, which gives each thread of a warp's product eight adjacent results.
constexpr int64_t packed_row(int64_t column) {
  return column / 32 * 32 + column % 8 / 2 * 8 + column % 32 / 8 * 2 + column % 2;
}

/// Defines the part of product.cuh that is alike for both kernels.
Source product_source(std::string file, const Product& product, int block_k, bool halo, int width);

/// Appends the stage that runs `product` on the chain's inputs. Of several tilings, each binding
/// takes the one with the best estimate.
void add_product(Chain& chain, Toolbox& toolbox, Product product, const Tilings& tilings);

}  // namespace conrod::cuda
