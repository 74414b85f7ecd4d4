#include "cuda/product.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "cuda/formula.h"
#include "cuda/scaling.h"
#include "cuda/volume.h"
#include "plan/strides.h"
#include "reference/evaluate.h"

namespace conrod::cuda {
namespace {

constexpr int64_t kWidestTile = 256;

int64_t packed_columns(const Product& product) { return round_up(product.columns(), 32); }

/// The weights as shared memory holds them: [depth tap][channel block][plane tap][row][channel],
/// with the rows permuted and their 16-byte pieces swizzled.
Tensor pack(const Product& product, int block_k) {
  const plan::Operand& weights = product.weights;
  const Tensor moved(weights.dtype, ir::evaluate(weights.shape));
  reference::copy_strided(
      weights.dtype, moved.shape(), weights.constant->data(), ir::evaluate(weights.strides),
      moved.data(), ir::evaluate(plan::strides_in_order(weights.shape, plan::channels_last(5))));
  const Tensor narrow =
      reference::convert(moved, is_half(product.x.dtype) ? product.x.dtype : DType::Int8);

  const int64_t words = product.words();
  const int64_t taps = element_count(product.window.size);
  const int64_t plane = taps / product.window.size[0];
  const int64_t blocks = ceil_div(words, block_k);
  // The last tile may reach past its step's rows; what it finds there is never stored.
  Tensor packed = Tensor::zeros(
      DType::UInt16, {(taps * blocks * packed_columns(product) + kWidestTile) * block_k});
  const auto* from = narrow.data<uint16_t>();
  for (int64_t column = 0; column < product.columns(); ++column) {
    const int64_t row = packed_row(column);
    for (int64_t tap = 0; tap < taps; ++tap, from += words) {
      for (int64_t c = 0; c < words; c += 8) {
        const int64_t step = (tap / plane * blocks + c / block_k) * plane + tap % plane;
        const int64_t at = ((step * packed_columns(product) + row) * block_k + c % block_k) * 2;
        const int64_t swizzled = at ^ (at >> 7 & (block_k / 8 - 1)) << 4;
        std::memcpy(packed.data<char>() + swizzled, from + c, 2 * std::min<int64_t>(8, words - c));
      }
    }
  }
  return packed;
}

struct Variant {
  std::shared_ptr<const Tiling> tiling;
  Compiled compiled;
  Tensor weights;
};

class ProductLaunch final : public plan::Launch {
 public:
  ProductLaunch(const Product& product, const Variant& variant, const ir::Binding& binding)
      : variant_(variant),
        command_(variant.compiled.bind(binding)),
        aim_(variant.tiling->aim(product, binding)) {}

  void run(const plan::Arguments& arguments, plan::Queue& queue) const override {
    plan::Arguments packed = arguments;
    packed.inputs[1] = variant_.weights.data();
    Command command = command_;
    variant_.compiled.point(command, packed, Queue::from(queue));
    aim_(command, arguments.inputs[0]);
    Queue::from(queue).sink().launch(command);
  }

 private:
  const Variant& variant_;
  Command command_;
  Tiling::Aim aim_;
};

class ProductKernel final : public plan::Kernel {
 public:
  ProductKernel(Toolbox& toolbox, Product product, const Tilings& tilings)
      : product_(std::move(product)) {
    const plan::Operand& weights = product_.weights;
    for (const auto& tiling : tilings) {
      const std::string layout = fmt::format("{}{} swizzled by {} {}", weights.shape,
                                             weights.strides, tiling->block_k(), product_.x.dtype);
      variants_.push_back({tiling, tiling->compile(toolbox, product_),
                           toolbox.weights.get(*weights.constant, layout, [&] {
                             return toolbox.memory->upload(pack(product_, tiling->block_k()));
                           })});
    }
    product_.x.constant.reset();
    product_.weights.constant.reset();
    for (plan::Operand& input : product_.group.inputs) input.constant.reset();
  }

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding, plan::Queue&) const override {
    CONROD_CHECK(product_.rows(product_.allows_halo()).evaluate(binding) < INT32_MAX - 1024,
                 "it has more than 2^31 output pixels\n  run it on smaller inputs");
    const auto cycles = [&](const Variant& variant) {
      return variant.tiling->cycles(product_, binding);
    };
    return std::make_unique<ProductLaunch>(
        product_, *std::ranges::min_element(variants_, {}, cycles), binding);
  }

  void keep() const override {
    for (const Variant& variant : variants_) variant.compiled.keep();
  }

 private:
  Product product_;
  std::vector<Variant> variants_;
};

}  // namespace

void Product::take_columns(DType element) {
  if (is_half(element)) {
    shifts = take_bias(group, results[1]);
    // The factors were rounded to 16 bits, so the last bit of a float32 means nothing.
    multiply_before_rounding(group.formula);
  } else if (std::optional<Scaling> scaling = take_scaling(group, results[1])) {
    shifts = scaling->shifts;
    scales = scaling->scales;
  }
}

bool Product::is_pointwise() const { return cuda::is_pointwise(window); }

bool Product::has_depth() const {
  return window.size[0] != 1 || window.stride[0] != 1 || window.pad_before[0] != 0 ||
         window.pad_after[0] != 0;
}

ir::Dims Product::box(bool halo) const {
  ir::Dims sizes = out;
  // The padding before the next line, or image, also serves as the padding after this one.
  for (int axis = 1; halo && axis < kVolumeAxes; ++axis) {
    sizes[axis] = x.shape[2 + axis] + ir::max(window.pad_before[axis], window.pad_after[axis]);
  }
  return sizes;
}

ir::Dim Product::rows(bool halo) const {
  const ir::Dims sizes = box(halo);
  return x.shape[0] * ir::product(sizes) - (sizes[1] - out[1]) * sizes[2] - (sizes[2] - out[2]);
}

bool Product::is_addressable() const {
  if (is_pointwise()) return true;
  const int64_t limit = has_depth() ? 16 : 128;
  for (int axis = 0; axis < kVolumeAxes; ++axis) {
    for (const ir::Dim& pad : {window.pad_before[axis], window.pad_after[axis]}) {
      if (pad.bounds().high >= limit) return false;
    }
    if (window.span(axis) > limit || window.stride[axis] > 8) return false;
  }
  return true;
}

bool Product::allows_halo() const {
  for (int axis = 1; axis < kVolumeAxes; ++axis) {
    if (window.stride[axis] != 1 || window.dilation[axis] != 1 ||
        !ir::is_static({x.shape[4], window.pad_before[axis], window.pad_after[axis]}) ||
        window.pad_before[axis].value() >= window.size[axis]) {
      return false;
    }
  }
  const int64_t taps = window.size[1] * window.size[2];
  return taps > 1 && taps <= 25;
}

int64_t Product::fetched_bytes() const {
  int64_t bytes = 0;
  for (const int number : live_steps(group.formula)) {
    const plan::Formula::Step& step = group.formula.steps[number];
    if (step.kind == plan::Formula::Step::Kind::Load)
      bytes += size_of(group.inputs[step.input].dtype);
  }
  return bytes;
}

Source product_source(std::string file, const Product& product, int block_k, bool halo, int width) {
  plan::Group group = product.group;
  const int64_t shifts = std::ssize(group.inputs);
  group.inputs.resize(shifts + 2);
  Source source(std::move(file), group, product.results, width);
  source.macro("ELEMENT", type_name(product.x.dtype).value()).constant("WEIGHTS", 1);
  source.constant("SHIFTS", shifts).constant("SCALES", shifts + 1);
  source.flag("SCALED", product.scales.has_value()).flag("IM2COL", !product.is_pointwise());
  source.size("ROWS", product.rows(halo)).constant("COLUMNS", product.columns());
  source.constant("PACKED_COLUMNS", packed_columns(product));
  source.constant("ROW_BYTES", int64_t{2} * block_k);
  source.constant("CHANNEL_BLOCKS", ceil_div(product.words(), block_k));
  ir::Dims out = product.out;
  ir::Dims box = product.box(halo);
  if (!product.has_depth()) out[0] = box[0] = 1;
  define_window(source, product.window, out);
  source.sizes("BOX", box);
  return source;
}

void add_product(Chain& chain, Toolbox& toolbox, Product product, const Tilings& tilings) {
  // The last tile reads past the last column.
  const auto padded = [&](const std::optional<Tensor>& values) {
    const Tensor all = Tensor::zeros(DType::Float32, {product.columns() + kWidestTile});
    if (values) std::ranges::copy(values->values<float>(), all.data<float>());
    return chain.hold_vector(all, DType::Float32);
  };
  Wires reads = chain.read_by(product.group);
  reads[1] = {};
  reads.push_back(padded(product.shifts));
  reads.push_back(product.scales ? padded(product.scales) : Wire());
  chain.add(std::make_unique<ProductKernel>(toolbox, std::move(product), tilings), reads,
            {chain.output});
}

}  // namespace conrod::cuda
