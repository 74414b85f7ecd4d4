// Transposed convolution: each tap adds a product of one input line to one output line.
#include <algorithm>

#include "cpu/contraction.h"
#include "cpu/copy.h"
#include "cpu/geometry.h"

namespace conrod::cpu {
namespace {

const ir::op::ConvTranspose& op_of(const Problem& problem) {
  return *problem.group.anchored<ir::op::ConvTranspose>();
}

Weights transposed_weights(const Problem& problem) {
  View filter = as_filter(problem.inputs[1]);
  const int64_t groups = op_of(problem).groups;
  filter.shape[0] /= groups;
  const Loops rows(filter.shape, {filter.strides}, {2, 3, 4, 0});
  return {{problem.machine, rows.count(), filter.shape[1]},
          {{groups}, {{filter.shape[0] * filter.strides[0]}}, {0}},
          rows,
          filter.strides[1]};
}

/// The offset of the input that `tap` carries to output `at`, if there is one.
std::optional<int64_t> source(const Slide& slide, int64_t at, int64_t tap) {
  const int64_t spread = at + slide.pad - tap * slide.dilation;
  if (spread < 0 || spread % slide.stride != 0 || spread / slide.stride >= slide.in)
    return std::nullopt;
  return spread / slide.stride * slide.step;
}

/// Evenly spaced pixels that one tap carries from an input line to an output line.
struct Carry {
  int64_t tap;
  const float* in;
  simd::Span pixels;
  float* out;
  int64_t out_pitch;
};

class Spreader {
 public:
  explicit Spreader(const Problem& problem)
      : geometry_(problem, op_of(problem).window),
        pitch_(problem.group.output().pixel_pitch().value().evaluate(problem.binding)) {}

  const Geometry& geometry() const { return geometry_; }

  /// Clears `channels` of each pixel of an output line, and calls `add` with all that reaches it.
  /// `in` and `out` are the first pixels of the whole tensors.
  void fill_line(int64_t line, const float* in, float* out, int64_t channels,
                 FunctionRef<void(const Carry&)> add) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    const auto [n, d, h] = geometry_.place_of(line);
    out += line * width.out * pitch_;
    for (int64_t w = 0; w < width.out; ++w) std::fill_n(out + w * pitch_, channels, 0.F);
    for (int64_t outer = 0; outer < depth.size * height.size; ++outer) {
      const auto frame = source(depth, d, outer / height.size);
      const auto row = source(height, h, outer % height.size);
      if (!frame || !row) continue;
      for (int64_t tap = 0; tap < width.size; ++tap) {
        const int64_t shift = tap * width.dilation - width.pad;
        const int64_t begin = std::max<int64_t>(-floor_div(shift, width.stride), 0);
        const int64_t end = std::min(width.in, floor_div(width.out - 1 - shift, width.stride) + 1);
        for (int64_t first = begin; first < end; first += kMostBlockRows) {
          add({outer * width.size + tap,
               in + n * batch.step + *frame + *row + first * width.step,
               {std::min(kMostBlockRows, end - first), width.step},
               out + (first * width.stride + shift) * pitch_,
               width.stride * pitch_});
        }
      }
    }
  }

 private:
  Geometry geometry_;
  int64_t pitch_;
};

class ConvTransposeJob : public Contraction {
 public:
  explicit ConvTransposeJob(const Problem& problem)
      : Contraction(problem, transposed_weights(problem)),
        spreader_(problem),
        channels_(spreader_.geometry().channels / weights_.matrices.count()) {}

 private:
  void add(const Carry& carry, int64_t strip, const float* weights) const {
    std::array<const float*, kMostBlockRows> starts;
    for (int64_t i = 0; i < carry.pixels.count; ++i) starts[i] = carry.in + i * carry.pixels.step;
    weights_.packing.multiply({.starts = starts.data(),
                               .count = carry.pixels.count,
                               .depth = channels_,
                               .first_depth = carry.tap * channels_},
                              strip, weights,
                              {carry.out, carry.out_pitch, nullptr, carry.out, carry.out_pitch});
  }

  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const Packing& packing = weights_.packing;
    const int64_t groups = weights_.matrices.count();
    const int64_t lines = spreader_.geometry().lines();
    const double cycles = packing.cycles(groups * lines * spreader_.geometry().axes[kWidth].in);
    machine_.for_each(groups * packing.strips() * lines, cycles, [&](int64_t task, int) {
      const int64_t group = task / lines / packing.strips();
      const int64_t strip = task / lines % packing.strips();
      const int64_t column = group * packing.columns() + packing.first_column(strip);
      spreader_.fill_line(
          task % lines, input_of(arguments, 0) + group * channels_, output_of(arguments) + column,
          packing.width(strip),
          [&](const Carry& carry) { add(carry, strip, weights + weights_.offset(group, strip)); });
    });
  }

  Spreader spreader_;
  /// In one group.
  int64_t channels_;
};

/// With one filter for each channel, the channels run along the vectors.
class DepthwiseTransposeJob : public Job {
 public:
  explicit DepthwiseTransposeJob(const Problem& problem)
      : DepthwiseTransposeJob(problem, problem.inputs[1]) {}

 private:
  DepthwiseTransposeJob(const Problem& problem, const View& filter)
      : Job(problem),
        spreader_(problem),
        size_(element_count(filter.shape)),
        rearrange_(DType::Float32, filter.shape, filter.strides, by_tap(filter.shape)),
        weights_(workspace_.add<float>(size_)) {}

  static Shape by_tap(const Shape& filter) {
    Shape strides = dense_strides(filter);
    for (int64_t& stride : strides) stride *= filter[0];
    strides[0] = 1;
    return strides;
  }

  void compute(const plan::Arguments& arguments) const override {
    float* weights = weights_.in(arguments);
    rearrange_.run(machine_, arguments.inputs[1], weights);
    const Geometry& geometry = spreader_.geometry();
    const auto add = [&](const Carry& carry) {
      const std::array<simd::Strip, 3> operands = {{{carry.in, carry.pixels.step},
                                                    {weights + carry.tap * geometry.channels},
                                                    {carry.out, carry.out_pitch}}};
      machine_.map.multiply_add(operands.data(), carry.out, carry.out_pitch, carry.pixels.count,
                                geometry.channels);
    };
    const double cycles = static_cast<double>(geometry.lines() * geometry.axes[kWidth].in) *
                          static_cast<double>(size_) / machine_.lanes();
    machine_.for_each(geometry.lines(), cycles, [&](int64_t line, int) {
      spreader_.fill_line(line, input_of(arguments, 0), output_of(arguments), geometry.channels,
                          add);
    });
  }

  Spreader spreader_;
  int64_t size_;
  Copy rearrange_;
  Workspace::Array<float> weights_;
};

}  // namespace

Recipes conv_transpose_recipes(const Problem& typical) {
  const auto& [window, groups] = op_of(typical);
  if (!Geometry::serves(window) || is_planar(typical)) return {};
  const ir::Dims& filter = typical.group.inputs[1].shape;
  if (groups > 1 && filter[0] == groups && filter[1] == 1)
    return {{"transposed depthwise", launch<DepthwiseTransposeJob>}};
  return {packing_constants(
      {.name = "transposed", .bind = launch<ConvTransposeJob>, .layout = std::to_string(groups)},
      typical, transposed_weights(typical))};
}

}  // namespace conrod::cpu
