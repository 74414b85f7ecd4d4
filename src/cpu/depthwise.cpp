#include "cpu/depthwise.h"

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

bool outgrows_cache(const View& input) {
  constexpr int64_t kCachedFloats = 768 << 10;
  return element_count(input.shape) > kCachedFloats;
}

class DepthwiseJob : public Contraction {
 public:
  explicit DepthwiseJob(const Problem& problem)
      : Contraction(problem, depthwise_weights(problem)),
        lines_(problem, outgrows_cache(problem.inputs[0])) {
    const Geometry& geometry = lines_.geometry();
    const int threads = machine_.threads();
    const bool by_lines = shares_pixels(geometry, threads) && geometry.lines() >= threads;
    const int64_t units = ceil_div(geometry.channels, simd::kMaxLanes);
    bands_ = {units, by_lines ? 1 : std::min<int64_t>(units, threads)};
  }

 private:
  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const Geometry& geometry = lines_.geometry();
    const double cycles = 2 * weights_.packing.cycles(geometry.pixels());
    machine_.for_each(geometry.lines() * bands_.count, cycles, [&](int64_t task, int) {
      const int64_t band = task / geometry.lines();
      const int64_t channel = bands_.first(band) * simd::kMaxLanes;
      lines_.run(arguments, weights,
                 {task % geometry.lines(), 1, channel,
                  std::min(bands_.size(band) * simd::kMaxLanes, geometry.channels - channel)});
    });
  }

  DepthwiseLines lines_;
  /// In units of `simd::kMaxLanes` channels.
  Cut bands_;
};

}  // namespace

DepthwiseLines::DepthwiseLines(const Problem& problem, bool prefetches)
    : machine_(problem.machine),
      geometry_(problem, conv_of(problem).window),
      epilogue_(problem, 1, geometry_.pixels()),
      prefetches_(prefetches) {}

void DepthwiseLines::run(const plan::Arguments& arguments, const float* weights,
                         const Block& block) const {
  const auto& [batch, depth, height, width] = geometry_.axes;
  const int64_t lanes = machine_.lanes();
  const int64_t taps = depth.size * height.size * width.size;
  const auto [n, d, first] = geometry_.place_of(block.row);
  const Slide::Taps frames = depth.taps(d);
  const float* frame =
      input_of(arguments, 0) + n * batch.step + depth.offset(d, frames.first) + block.column;
  const simd::Sink sink = epilogue_.sink(arguments).at(block.row * width.out, block.column);
  simd::DepthwiseRow row = {
      .depth = {frames.count, depth.dilation * depth.step},
      .height = {0, height.dilation * height.step},
      .width = {width.in, width.step},
      .lines = height.size,
      .size = width.size,
      .stride = width.stride,
      .dilation = width.dilation,
      .pad = width.pad,
      .weights = weights + block.column * taps + frames.first * height.size * width.size * lanes,
      .weights_vector_step = taps * lanes,
      .pixels = width.out,
      .channels = block.columns,
      .sink = sink,
      .prefetches = prefetches_,
  };
  for (int64_t line = 0; line < block.rows; ++line) {
    const Slide::Taps lines = height.taps(first + line);
    row.in = frame + height.offset(first + line, lines.first);
    row.top = lines.first;
    row.height.count = lines.count;
    row.sink.out = sink.out + line * width.out * sink.pitch;
    if (sink.addend != nullptr)
      row.sink.addend = sink.addend + line * width.out * sink.addend_pitch;
    machine_.window.depthwise(row);
  }
  epilogue_.finish(arguments,
                   {block.row * width.out, block.rows * width.out, block.column, block.columns});
}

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
