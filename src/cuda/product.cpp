// Packing for, compiling and launching hopper_product.cu.
#include "cuda/product.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "cuda/formula.h"
#include "cuda/generated.h"
#include "cuda/volume.h"
#include "plan/strides.h"
#include "reference/evaluate.h"

namespace conrod::cuda {
namespace {

constexpr int64_t kWidestTile = 256;

int64_t packed_columns(const Product& product) { return round_up(product.columns(), 32); }

/// The weights as shared memory holds them: [depth tap][channel block][plane tap][row][channel],
/// with the rows permuted and their 16-byte pieces swizzled.
Tensor pack(const Product& product, DType dtype, int block_k) {
  const plan::Operand& weights = product.weights;
  const Tensor moved(weights.dtype, ir::evaluate(weights.shape));
  reference::copy_strided(
      weights.dtype, moved.shape(), weights.constant->data(), ir::evaluate(weights.strides),
      moved.data(), ir::evaluate(plan::strides_in_order(weights.shape, plan::channels_last(5))));
  const Tensor narrow = reference::convert(moved, dtype);

  const int64_t channels = product.channels();
  const int64_t taps = element_count(product.window.size);
  const int64_t plane = taps / product.window.size[0];
  const int64_t blocks = ceil_div(channels, block_k);
  // The last tile may reach past its step's rows; what it finds there is never stored.
  Tensor packed =
      Tensor::zeros(dtype, {(taps * blocks * packed_columns(product) + kWidestTile) * block_k});
  const auto* from = narrow.data<uint16_t>();
  for (int64_t column = 0; column < product.columns(); ++column) {
    const int64_t row = column / 32 * 32 + column % 8 / 2 * 8 + column % 32 / 8 * 2 + column % 2;
    for (int64_t tap = 0; tap < taps; ++tap, from += channels) {
      for (int64_t c = 0; c < channels; c += 8) {
        const int64_t step = (tap / plane * blocks + c / block_k) * plane + tap % plane;
        const int64_t at = ((step * packed_columns(product) + row) * block_k + c % block_k) * 2;
        const int64_t swizzled = at ^ (at >> 7 & (block_k / 8 - 1)) << 4;
        std::memcpy(packed.data<char>() + swizzled, from + c,
                    2 * std::min<int64_t>(8, channels - c));
      }
    }
  }
  return packed;
}

Compiled compile(Toolbox& toolbox, const Product& product, const Tiling& t) {
  constexpr int kSpareRegisters = 56;
  plan::Group group = product.group;
  group.inputs.emplace_back();  // the bias
  const int sums = t.slabs * t.tile_n / 2;
  const auto fetched = static_cast<int>(sums * fetched_bytes(product) / 4);
  const bool early = sums + fetched + kSpareRegisters - 16 <= t.most_registers();
  const bool raises = sums + (early ? fetched : 0) + kSpareRegisters > t.registers();

  Source source("hopper_product.cu", group, product.results, t.split > 1 ? 4 : 8);
  source.macro("Half", type_name(product.x.dtype).value());
  source.constant("WEIGHTS", 1).constant("BIAS", std::ssize(group.inputs) - 1);
  source.size("ROWS", product.rows(t.halo)).constant("COLUMNS", product.columns());
  source.constant("PACKED_COLUMNS", packed_columns(product)).constant("BLOCK_K", t.block_k);
  source.constant("CHANNEL_BLOCKS", ceil_div(product.channels(), t.block_k));
  source.flag("IM2COL", !product.is_pointwise()).flag("HAS_DEPTH", product.has_depth());
  ir::Dims out = product.out;
  ir::Dims box = product.box(t.halo);
  if (!product.has_depth()) out[0] = box[0] = 1;
  define_window(source, product.window, out);
  source.sizes("BOX", box).flag("HALO", t.halo).constant("HALO_PITCH", t.halo ? box[2].value() : 0);
  source.constant("GROUPS", t.groups).constant("SLABS", t.slabs).constant("TILE_N", t.tile_n);
  source.constant("A_STAGES", t.a_stages)
      .constant("B_STAGES", t.b_stages)
      .constant("SPLIT", t.split);
  source.flag("ONE_TILE", t.one_tile).flag("RESIDENT", t.resident).flag("EARLY", early);
  source.constant("REGISTERS", t.registers())
      .constant("CONSUMER_REGISTERS", raises ? t.most_registers() : 0);

  const int64_t tiles_n = ceil_div(product.columns(), t.tile_n);
  const ir::Dim tiles = ir::divide_up(product.rows(t.halo), t.tile_m()) * tiles_n;
  int64_t slots = int64_t{toolbox.gpu.multiprocessors} * t.occupancy;
  if (t.resident) slots -= slots % tiles_n;  // so that all of a block's tiles have the same columns
  return {toolbox,
          std::move(source),
          {t.one_tile ? tiles * t.split : ir::min(tiles, slots), 128 * (t.groups + 1), 1,
           static_cast<int>(t.shared_bytes(product))}};
}

/// Describes the activations to the copy engine.
class MapMaker {
 public:
  MapMaker(const Product& product, const Tiling& tiling, const ir::Binding& binding)
      : pointwise_(product.is_pointwise()),
        channels_(tiling.block_k),
        pixels_(static_cast<unsigned>(tiling.a_rows(product))) {
    const Shape shape = ir::evaluate(product.x.shape, binding);
    Shape sizes = {shape[1], shape[4], shape[3], shape[2], shape[0]};
    const size_t rank = pointwise_ ? 2 : product.has_depth() ? 5 : 4;
    sizes[rank - 1] = element_count({sizes.begin() + static_cast<int>(rank) - 1, sizes.end()});
    sizes_.assign(sizes.begin(), sizes.begin() + static_cast<int>(rank));
    strides_ = {static_cast<uint64_t>(2 * product.x.pixel_pitch().value().evaluate(binding))};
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

struct Variant {
  Tiling tiling;
  Compiled compiled;
  Tensor weights;
};

class ProductLaunch final : public plan::Launch {
 public:
  ProductLaunch(const Product& product, const Variant& variant, const ir::Binding& binding)
      : variant_(variant),
        command_(variant.compiled.bind(binding)),
        map_(product, variant.tiling, binding) {
    CONROD_CHECK(product.rows(variant.tiling.halo).evaluate(binding) < INT32_MAX - 1024,
                 "it has more than 2^31 output pixels\n  run it on smaller inputs");
    command_.cluster = variant.tiling.split;
  }

  void run(const plan::Arguments& arguments, plan::Queue& queue) const override {
    plan::Arguments packed = arguments;
    packed.inputs[1] = variant_.weights.data();
    Command command = command_;
    variant_.compiled.point(command, packed, Queue::from(queue));
    command.map = map_.make(arguments.inputs[0]);
    Queue::from(queue).sink().launch(command);
  }

 private:
  const Variant& variant_;
  Command command_;
  MapMaker map_;
};

class ProductKernel final : public plan::Kernel {
 public:
  ProductKernel(Toolbox& toolbox, Product product, const std::vector<Tiling>& tilings)
      : gpu_(toolbox.gpu), product_(std::move(product)) {
    const plan::Operand& weights = product_.weights;
    const DType dtype = product_.x.dtype;
    for (const Tiling& tiling : tilings) {
      const std::string layout = fmt::format("{}{} swizzled by {} {}", weights.shape,
                                             weights.strides, tiling.block_k, dtype);
      variants_.push_back({tiling, compile(toolbox, product_, tiling),
                           toolbox.weights.get(*weights.constant, layout, [&] {
                             return toolbox.memory->upload(pack(product_, dtype, tiling.block_k));
                           })});
    }
    product_.x.constant.reset();
    product_.weights.constant.reset();
    for (plan::Operand& input : product_.group.inputs) input.constant.reset();
  }

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding, plan::Queue&) const override {
    const auto cycles = [&](const Variant& variant) {
      return estimate(product_, variant.tiling, binding, gpu_);
    };
    return std::make_unique<ProductLaunch>(
        product_, *std::ranges::min_element(variants_, {}, cycles), binding);
  }

  void keep() const override {
    for (const Variant& variant : variants_) variant.compiled.keep();
  }

 private:
  const Gpu& gpu_;
  Product product_;
  std::vector<Variant> variants_;
};

}  // namespace

void add_product(Chain& chain, Toolbox& toolbox, Product product,
                 const std::vector<Tiling>& tilings) {
  const Tensor bias = Tensor::zeros(DType::Float32, {product.columns() + kWidestTile});
  if (const auto values = take_bias(product.group, product.results[1])) {
    std::ranges::copy(values->values<float>(), bias.data<float>());
  }
  Wires reads = chain.read_by(product.group);
  reads[1] = {};
  reads.push_back(chain.hold_vector(bias, DType::Float32));
  chain.add(std::make_unique<ProductKernel>(toolbox, std::move(product), tilings), reads,
            {chain.output});
}

}  // namespace conrod::cuda
