// Convolution with one filter for each channel.
#include "cpu/contraction.h"
#include "cpu/epilogue.h"
#include "cpu/geometry.h"

namespace conrod::cpu {
namespace {

Weights depthwise_weights(const Problem& problem) {
  const View& filter = problem.inputs[1];
  const Loops taps(filter.shape, {filter.strides}, axis_range(2, filter.rank()));
  return {{problem.machine, taps.count(), filter.shape[0], /*panel_vectors=*/1},
          {{}, {{}}, {}},
          taps,
          filter.strides[0]};
}

class DepthwiseJob : public Contraction {
 public:
  explicit DepthwiseJob(const Problem& problem)
      : Contraction(problem, depthwise_weights(problem)),
        geometry_(problem, conv_of(problem).window),
        epilogue_(problem, 1, geometry_.pixels()) {
    const int threads = machine_.threads();
    const bool by_lines = shares_pixels(geometry_, threads) && geometry_.lines() >= threads;
    const int64_t units = ceil_div(geometry_.channels, simd::kMaxLanes);
    bands_ = {units, by_lines ? 1 : std::min<int64_t>(units, threads)};
  }

 private:
  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const simd::Sink sink = epilogue_.sink(arguments);
    const auto& [batch, depth, height, width] = geometry_.axes;
    const int64_t lanes = machine_.lanes();
    const int64_t taps = weights_.packing.depth();
    constexpr int64_t kCachedFloats = 768 << 10;
    const int64_t floats = batch.in * depth.in * height.in * width.in * geometry_.channels;
    const double cycles = 2 * weights_.packing.cycles(geometry_.pixels());
    machine_.for_each(geometry_.lines() * bands_.count, cycles, [&](int64_t task, int) {
      const int64_t line = task % geometry_.lines();
      const int64_t band = task / geometry_.lines();
      const int64_t channel = bands_.first(band) * simd::kMaxLanes;
      const int64_t channels =
          std::min(bands_.size(band) * simd::kMaxLanes, geometry_.channels - channel);
      const auto [n, d, h] = geometry_.place_of(line);
      const Slide::Taps frames = depth.taps(d);
      const Slide::Taps lines = height.taps(h);
      machine_.window.depthwise({
          .in = input_of(arguments, 0) + n * batch.step + depth.offset(d, frames.first) +
                height.offset(h, lines.first) + channel,
          .depth = {frames.count, depth.dilation * depth.step},
          .height = {lines.count, height.dilation * height.step},
          .width = {width.in, width.step},
          .lines = height.size,
          .top = lines.first,
          .size = width.size,
          .stride = width.stride,
          .dilation = width.dilation,
          .pad = width.pad,
          .weights = weights + channel * taps + frames.first * height.size * width.size * lanes,
          .weights_vector_step = taps * lanes,
          .pixels = width.out,
          .channels = channels,
          .sink = sink.at(line * width.out, channel),
          .prefetches = floats > kCachedFloats,
      });
      epilogue_.finish(arguments, {line * width.out, width.out, channel, channels});
    });
  }

  Geometry geometry_;
  Epilogue epilogue_;
  /// In units of `simd::kMaxLanes` channels.
  Cut bands_;
};

}  // namespace

Recipes depthwise_recipes(const Problem& typical) {
  const auto& conv = conv_of(typical);
  const std::vector<plan::Operand>& inputs = typical.group.inputs;
  if (!Geometry::serves(conv.window) || conv.groups == 1 || inputs[0].shape[1] != conv.groups ||
      inputs[1].shape[0] != conv.groups || inputs[0].strides[1] != 1) {
    return {};
  }
  return {packing_constants({"depthwise", launch<DepthwiseJob>, true}, typical,
                            depthwise_weights(typical))};
}

}  // namespace conrod::cpu
