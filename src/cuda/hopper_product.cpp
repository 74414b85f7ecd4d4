// Compiling and launching hopper_product.cu.
#include <algorithm>

#include "base/arithmetic.h"
#include "cuda/hopper_tiling.h"
#include "cuda/volume.h"

namespace conrod::cuda {
namespace {

/// Describes the activations to the copy engine, as 16-bit words.
class MapMaker {
 public:
  MapMaker(const Product& product, const HopperTiling& tiling, const ir::Binding& binding)
      : pointwise_(product.is_pointwise()),
        channels_(tiling.block_k),
        pixels_(static_cast<unsigned>(tiling.a_rows(product))) {
    const Shape shape = ir::evaluate(product.x.shape, binding);
    Shape sizes = {product.words(), shape[4], shape[3], shape[2], shape[0]};
    const size_t rank = pointwise_ ? 2 : product.has_depth() ? 5 : 4;
    sizes[rank - 1] = element_count({sizes.begin() + static_cast<int>(rank) - 1, sizes.end()});
    sizes_.assign(sizes.begin(), sizes.begin() + static_cast<int>(rank));
    strides_ = {static_cast<uint64_t>(size_of(product.x.dtype) *
                                      product.x.pixel_pitch().value().evaluate(binding))};
    for (size_t axis = 1; axis < rank; ++axis) strides_.push_back(strides_.back() * sizes_[axis]);

    const ir::Window& window = product.window;
    for (int axis = 0; axis < kVolumeAxes; ++axis) {
      const int64_t before = window.pad_before[axis].evaluate(binding);
      const int64_t after = window.pad_after[axis].evaluate(binding);
      const int at = kVolumeAxes - 1 - axis;  // W, H, D, whatever CUDA's header says
      lower_[at] = static_cast<int>(-before);
      upper_[at] = static_cast<int>(tiling.halo && axis > 0 ? std::max<int64_t>(0, after - before)
                                                            : after - window.span(axis) + 1);
      steps_[1 + at] = static_cast<unsigned>(window.stride[axis]);
    }
  }

  TensorMap make(void* data) const {
    constexpr int kAny16Bits = 1;
    constexpr int kPromoteTo128Bytes = 2;
    const int swizzle = channels_ == 64 ? 3 : channels_ == 32 ? 2 : 1;
    const auto rank = static_cast<unsigned>(sizes_.size());
    TensorMap map{};
    if (pointwise_) {
      const std::array box = {channels_, pixels_};
      driver().map_tiles(&map, kAny16Bits, rank, data, sizes_.data(), strides_.data(), box.data(),
                         steps_.data(), 0, swizzle, kPromoteTo128Bytes, 0);
    } else {
      driver().map_windows(&map, kAny16Bits, rank, data, sizes_.data(), strides_.data(),
                           lower_.data(), upper_.data(), channels_, pixels_, steps_.data(), 0,
                           swizzle, kPromoteTo128Bytes, 0);
    }
    // Drivers up to CUDA 13.1 set a bit that is wrong for a tensor below 128 KiB.
    const uint64_t reach = strides_.back() - strides_.front() + 2 * sizes_[0];
    if (reach < uint64_t{128} * 1024) map.words[1] &= ~(uint64_t{1} << 21U);
    return map;
  }

 private:
  bool pointwise_;
  unsigned channels_;
  unsigned pixels_;
  std::vector<uint64_t> sizes_;
  /// In bytes, of every axis but the first, and then of the whole.
  std::vector<uint64_t> strides_;
  std::array<int, kVolumeAxes> lower_{};
  std::array<int, kVolumeAxes> upper_{};
  std::array<unsigned, 5> steps_ = {1, 1, 1, 1, 1};
};

class OnHopper final : public Tiling {
 public:
  OnHopper(const HopperTiling& tiling, const Gpu& gpu) : tiling_(tiling), gpu_(gpu) {}

  std::string name() const override { return "wgmma " + to_string(tiling_); }
  int block_k() const override { return tiling_.block_k; }
  double cycles(const Product& product, const ir::Binding& binding) const override {
    return estimate(product, tiling_, binding, gpu_);
  }

  Compiled compile(Toolbox& toolbox, const Product& product) const override {
    constexpr int kSpareRegisters = 56;
    const HopperTiling& t = tiling_;
    const int sums = t.slabs * t.tile_n / 2;
    const auto fetched = static_cast<int>(sums * product.fetched_bytes() / 4);
    const bool early = sums + fetched + kSpareRegisters - 16 <= t.most_registers();
    const bool raises = sums + (early ? fetched : 0) + kSpareRegisters > t.registers();

    Source source =
        product_source("hopper_product.cu", product, t.block_k, t.halo, t.split > 1 ? 4 : 8);
    source.flag("HAS_DEPTH", product.has_depth()).flag("HALO", t.halo);
    source.constant("HALO_PITCH", t.halo ? product.box(true)[2].value() : 0);
    source.constant("GROUPS", t.groups).constant("SLABS", t.slabs).constant("SPLIT", t.split);
    source.constant("TILE_N", t.tile_n).constant("OWN_N", t.tile_n);
    source.constant("A_STAGES", t.a_stages).constant("B_STAGES", t.b_stages);
    source.flag("ONE_TILE", t.one_tile).flag("RESIDENT", t.resident).flag("EARLY", early);
    source.constant("REGISTERS", t.registers());
    source.constant("CONSUMER_REGISTERS", raises ? t.most_registers() : 0);

    const int64_t tiles_n = ceil_div(product.columns(), t.tile_n);
    const ir::Dim tiles = ir::divide_up(product.rows(t.halo), t.tile_m()) * tiles_n;
    int64_t slots = int64_t{gpu_.multiprocessors} * t.occupancy;
    if (t.resident) slots -= slots % tiles_n;  // so that a block's tiles all have the same columns
    return {toolbox,
            std::move(source),
            {t.one_tile ? tiles * t.split : ir::min(tiles, slots), 128 * (t.groups + 1), 1,
             static_cast<int>(t.shared_bytes(product))}};
  }

  Aim aim(const Product& product, const ir::Binding& binding) const override {
    return [this, maps = MapMaker(product, tiling_, binding)](Command& command, void* x) {
      command.cluster = tiling_.split;
      command.map = maps.make(x);
    };
  }

 private:
  HopperTiling tiling_;
  const Gpu& gpu_;
};

}  // namespace

Tilings hopper_tilings(const Product& product, const ir::Binding& binding, const Gpu& gpu,
                       size_t count) {
  Tilings tilings;
  for (const HopperTiling& tiling : promising_hopper_tilings(product, binding, gpu, count))
    tilings.push_back(std::make_shared<OnHopper>(tiling, gpu));
  return tilings;
}

}  // namespace conrod::cuda
