// A pointwise convolution and the depthwise one after it. The tensor between them is the widest in
// most mobile networks. Here it exists only as a few lines of one strip of channels, in the cache.
#include <algorithm>
#include <cstring>

#include "cpu/depthwise.h"
#include "cpu/tiles.h"

namespace conrod::cpu {
namespace {

/// The strides that a whole image would have, if each pixel held only one strip.
Shape strip_strides(const Shape& shape, int64_t pitch) {
  Shape strides(shape.size(), 1);
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (axis != 1) strides[axis] = std::exchange(pitch, pitch * shape[axis]);
  }
  return strides;
}

Problem writing_strips(Problem problem, int64_t pitch) {
  problem.output.strides = strip_strides(problem.output.shape, pitch);
  return problem;
}

Problem reading_strips(Problem problem, int64_t pitch) {
  problem.inputs[0].strides = strip_strides(problem.inputs[0].shape, pitch);
  return problem;
}

int64_t widest_strip(const Packing& packing) {
  int64_t widest = 0;
  for (int64_t strip = 0; strip < packing.strips(); ++strip) {
    widest = std::max(widest, packing.padded_width(strip));
  }
  return widest;
}

class ExpansionJob : public Job {
 public:
  ExpansionJob(const Problem& pointwise, const Weights& weights, const Problem& depthwise,
               const Slide& pixels)
      : Job(pointwise),
        packing_(weights.packing),
        expanding_(pointwise.packed),
        filters_(depthwise.packed),
        halves_(pointwise.narrowing()),
        stages_(pointwise.halves != nullptr),
        pixels_(pixels),
        input_channels_(pointwise.inputs[0].shape[1]),
        pitch_(widest_strip(packing_)),
        epilogue_(writing_strips(pointwise, pitch_), 1, pixels.out),
        lines_(reading_strips(depthwise, pitch_), false),
        arguments_(machine_.threads(), {{std::vector<void*>(pointwise.inputs.size()), {nullptr}},
                                        {std::vector<void*>(depthwise.inputs.size()), {nullptr}}}) {
    const auto& [batch, depth, height, width] = lines_.geometry().axes;
    constexpr int64_t kWindowFloats = 32 << 10;
    lines_at_once_ = std::max<int64_t>(kWindowFloats / (height.step * height.stride), 1);
    window_ = workspace_.add<float>(std::min(height.span(lines_at_once_), height.in) * height.step,
                                    machine_.threads());
    if (stages_) {
      staged_ = workspace_.add<float>((kMostBlockRows + simd::kTileSide) * staged_pitch(),
                                      machine_.threads());
    }
    // A band's input serves all the strips, so it should stay in the cache.
    constexpr int64_t kBandFloats = 128 << 10;
    const int64_t shared = std::max<int64_t>(height.span(1) - height.stride, 0);
    bands_ = balanced_cut(
        height.out,
        std::max(kBandFloats / (width.in * height.stride * input_channels_), 8 * shared + 1),
        batch.out * packing_.strips(),
        static_cast<double>(shared) / static_cast<double>(height.stride), machine_.threads());
  }

 private:
  /// The arguments of each convolution, whose common tensor is one worker's window.
  struct Both {
    plan::Arguments pointwise, depthwise;
  };

  int64_t staged_pitch() const { return tile_pitch(packing_.depth()); }

  void expand(const plan::Arguments& arguments, int64_t first, int64_t count, int64_t strip,
              float* staged) const {
    std::array<const float*, kMostBlockRows> starts;
    Tiler tiler(staged_pitch(), tile_run(packing_.depth()));
    const Cut blocks = {count, ceil_div(count, kMostBlockRows)};
    for (int64_t number = 0; number < blocks.count; ++number) {
      const Block block = {first + blocks.first(number), blocks.size(number),
                           packing_.first_column(strip), packing_.width(strip)};
      Strided<const float> in = {input_of(arguments, 0) + block.row * pixels_.step, pixels_.step};
      if (stages_) {
        stage_words(halves_, {in.data, in.row_step, block.rows, input_channels_, staged,
                              staged_pitch(), packing_.depth()});
        in = {staged, staged_pitch()};
      }
      for (int64_t row = 0; row < block.rows; ++row) starts[row] = in.data + row * in.row_step;
      Rows rows = {starts.data(), block.rows, packing_.depth()};
      if (packing_.tiled()) tiler.cover(rows);
      packing_.multiply(rows, strip, expanding_ + packing_.offset(strip),
                        epilogue_.sink(arguments, block.row).at(0, block.column));
      epilogue_.finish(arguments, block);
    }
  }

  void run_band(const plan::Arguments& arguments, int64_t image, int64_t band, int64_t strip,
                int worker) const {
    const auto& [batch, depth, height, width] = lines_.geometry().axes;
    auto& [pointwise, depthwise] = arguments_[worker];
    float* window = window_.in(arguments, worker);
    const int64_t channel = packing_.first_column(strip);
    // The input lines that the window holds.
    int64_t top = 0;
    int64_t bottom = 0;
    const int64_t end = bands_.first(band + 1);
    for (int64_t first = bands_.first(band); first < end; first += lines_at_once_) {
      const int64_t count = std::min(lines_at_once_, end - first);
      const auto inside = [&](int64_t line) { return std::clamp<int64_t>(line, 0, height.in); };
      const int64_t from = inside(height.origin(first));
      const int64_t fresh = std::max(from, bottom);
      if (from < bottom && from > top) {
        std::memmove(window, window + (from - top) * height.step,
                     (bottom - from) * height.step * sizeof(float));
      }
      top = from;
      bottom = inside(height.origin(first) + height.span(count));
      // Where the whole tensor would start, for this part of it to lie in the window.
      pointwise.outputs[0] = depthwise.inputs[0] =
          window - (image * height.in + top) * height.step - channel;
      expand(pointwise, (image * height.in + fresh) * width.in, (bottom - fresh) * width.in, strip,
             staged_.in(arguments, worker));
      lines_.run(depthwise, filters_,
                 {image * height.out + first, count, channel, packing_.width(strip)});
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const int64_t strips = packing_.strips();
    const int64_t tasks = lines_.geometry().axes[kBatch].out * bands_.count * strips;
    machine_.share(tasks, packing_.cycles(pixels_.out), [&](ThreadPool::Claims& claims) {
      auto& [pointwise, depthwise] = arguments_[claims.worker()];
      const auto second = arguments.inputs.begin() + std::ssize(pointwise.inputs);
      std::copy(arguments.inputs.begin(), second, pointwise.inputs.begin());
      std::copy(second, arguments.inputs.end(), depthwise.inputs.begin());
      depthwise.outputs[0] = arguments.outputs[0];
      while (const auto task = claims.next()) {
        const int64_t band = *task / strips;
        run_band(arguments, band / bands_.count, band % bands_.count, *task % strips,
                 claims.worker());
      }
    });
  }

  Packing packing_;
  const float* expanding_;
  const float* filters_;
  const simd::HalfKernels* halves_;
  bool stages_;
  /// All of the input's, as one axis.
  Slide pixels_;
  int64_t input_channels_;
  int64_t pitch_;
  Epilogue epilogue_;
  DepthwiseLines lines_;
  mutable std::vector<Both> arguments_;
  int64_t lines_at_once_ = 1;
  /// Of an image's output lines.
  Cut bands_;
  Workspace::Array<float> window_;
  Workspace::Array<float> staged_;
};

}  // namespace

LaunchPtr bind_expansion(const Problem& pointwise, const Weights& weights,
                         const Problem& depthwise) {
  const ir::op::Conv& conv = conv_of(pointwise);
  const Geometry first = merged({pointwise, conv.window});
  const Slide& pixels = first.axes[kWidth];
  const bool is_pointwise = conv.groups == 1 && first.channel_step == 1 &&
                            pixels.out == first.pixels() &&
                            std::ranges::all_of(first.axes, &Slide::is_pointwise);
  const auto [batch, depth, height, width] = Geometry(depthwise, conv_of(depthwise).window).axes;
  // A window's lines must fit the cache.
  constexpr int64_t kMostPixels = 2048;
  const bool is_flat = depth.is_pointwise() && depth.in == 1 && height.in > 1;
  if (!is_pointwise || !is_flat || height.span(1) > kMostPixels / width.in) return nullptr;
  return std::make_unique<ExpansionJob>(pointwise, weights, depthwise, pixels);
}

}  // namespace conrod::cpu
