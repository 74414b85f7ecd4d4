// Tiling and compiling warp_product.cu.
#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "cuda/product.h"
#include "cuda/volume.h"

namespace conrod::cuda {
namespace {

struct WarpShape {
  int tile_m;
  int tile_n;
  /// One warp's share of the tile.
  int own_m;
  int own_n;
  int split = 1;

  int warps() const { return tile_m / own_m * (tile_n / own_n) * split; }
  int sums() const { return own_m * own_n / 32; }
};

constexpr auto kWarpShapes = std::to_array<WarpShape>({
    {256, 128, 64, 64},
    {128, 128, 64, 64},
    {128, 128, 64, 32},
    {128, 96, 32, 96},
    {256, 64, 64, 64},
    {128, 64, 32, 64},
    {64, 128, 32, 64},
    {64, 64, 32, 32},
    {64, 64, 32, 32, 2},
    {256, 32, 64, 32},
    {128, 32, 32, 32},
    {64, 32, 16, 32},
    {64, 32, 32, 32, 2},
    {32, 32, 16, 32, 2},
    {32, 32, 16, 32, 4},
});

class OnWarps final : public Tiling {
 public:
  OnWarps(const Product& product, const WarpShape& shape, int block_k, const Gpu& gpu)
      : shape_(shape),
        block_k_(block_k),
        steps_(element_count(product.window.size) * ceil_div(product.words(), block_k)),
        gpu_(gpu) {
    // Only copies in the background gain by a deep ring.
    const int64_t deepest = gpu.architecture >= 80 ? 4 : 2;
    stages_ = std::max<int64_t>(2, std::min({deepest, turns(), gpu.shared_bytes / stage_bytes()}));
  }

  bool fits() const { return shared_bytes() <= gpu_.shared_bytes && steps_ >= shape_.split; }
  int block_k() const override { return block_k_; }

  std::string name() const override {
    return fmt::format("mma {}x{}x{} in {} warps{}", shape_.tile_m, shape_.tile_n, block_k_,
                       shape_.warps(),
                       shape_.split > 1 ? fmt::format(" split {}", shape_.split) : "");
  }

  double cycles(const Product& product, const ir::Binding& binding) const override {
    // In cycles, and bytes a cycle, of one multiprocessor.
    constexpr double kLoadLatency = 700;
    constexpr double kFeed = 32;
    const auto real = [](int64_t count) { return static_cast<double>(count); };
    const WarpShape& s = shape_;
    const int64_t each =
        ceil_div(std::max<int64_t>(1, blocks(product).evaluate(binding)), gpu_.multiprocessors);
    const int64_t together =
        std::max<int64_t>(1, std::min<int64_t>(gpu_.shared_bytes / shared_bytes(),
                                               2048 / (s.warps() * (s.sums() + 72))));

    const double area = real(s.tile_m) * s.tile_n;
    const double multiply = area * block_k_ / 1024;
    const double read = area / s.own_m / s.own_n * (s.own_m + s.own_n) * block_k_ / 64;
    const double load = real(s.tile_m + s.tile_n) * std::max(2 * block_k_, 48) / kFeed;
    const double ending = area * real(product.ending_bytes()) / kFeed;
    const double step = std::max({multiply, read, load}) + (multiply + read) / 4;
    const double turn = std::max(step * s.split, kLoadLatency / real(stages_ - 1)) + 100;
    return std::max(real(each) * (real(steps_) * step + ending),
                    real(ceil_div(each, together)) * (real(turns()) * turn + ending + 1500));
  }

  Compiled compile(Toolbox& toolbox, const Product& product) const override {
    const plan::Operand& x = product.x;
    const WarpShape& s = shape_;
    ir::Dims in = spatial(x.shape);
    if (!product.has_depth()) in[0] = 1;
    Source source = product_source("warp_product.cu", product, block_k_, false, 8);
    source.input("X", 0, x, {{0, 2, 3, 4}, {1}}, 1).constant("CHANNELS", product.channels());
    source.sizes("IN", in).size("PITCH", x.pixel_pitch().value());
    source.constant("TILE_M", s.tile_m).constant("TILE_N", s.tile_n);
    source.constant("SLABS", s.own_m / 16).constant("OWN_N", s.own_n);
    source.constant("SPLIT", s.split).constant("STAGES", stages_);
    source.flag("EARLY", s.sums() * product.fetched_bytes() <= 128);
    return {toolbox,
            std::move(source),
            {blocks(product), 32 * s.warps(), 1, static_cast<int>(shared_bytes())}};
  }

  Aim aim(const Product&, const ir::Binding&) const override {
    return [](Command&, void*) {};
  }

 private:
  int64_t turns() const { return ceil_div(steps_, shape_.split); }
  int64_t stage_bytes() const {
    return int64_t{2} * block_k_ * (shape_.tile_m + shape_.tile_n) * shape_.split;
  }
  int64_t shared_bytes() const {
    return std::max(stages_ * stage_bytes(),
                    int64_t{4} * (shape_.split - 1) * shape_.tile_m * shape_.tile_n);
  }
  ir::Dim blocks(const Product& product) const {
    return ir::divide_up(product.rows(false), shape_.tile_m) *
           ceil_div(product.columns(), shape_.tile_n);
  }

  WarpShape shape_;
  int block_k_;
  int64_t steps_;
  int64_t stages_;
  const Gpu& gpu_;
};

}  // namespace

Tilings warp_tilings(const Product& product, const ir::Binding& binding, const Gpu& gpu,
                     size_t count) {
  std::multimap<double, std::shared_ptr<const Tiling>> ranked;
  for (const WarpShape& shape : kWarpShapes) {
    for (const int block_k : {16, 32, 64}) {
      const int64_t padded = round_up(product.words(), block_k);
      const bool is_wasteful = block_k > 16 && 4 * padded > 5 * round_up(product.words(), 16);
      const auto tiling = std::make_shared<OnWarps>(product, shape, block_k, gpu);
      if (!is_wasteful && tiling->fits() && (block_k > 16 || product.words() < 128))
        ranked.emplace(tiling->cycles(product, binding), tiling);
    }
  }
  Tilings tilings;
  for (const auto& [cycles, tiling] : ranked) {
    if (tilings.size() < count) tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace conrod::cuda
