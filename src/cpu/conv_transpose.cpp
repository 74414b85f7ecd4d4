// Transposed convolution: each tap adds a product of one input line to one output line.
#include <algorithm>

#include "cpu/contraction.h"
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

class ConvTransposeJob : public Contraction {
 public:
  explicit ConvTransposeJob(const Problem& problem)
      : Contraction(problem, transposed_weights(problem)),
        geometry_(problem, op_of(problem).window),
        channels_(geometry_.channels / weights_.matrices.count()),
        pitch_(problem.group.output().pixel_pitch().value().evaluate(problem.binding)) {}

 private:
  /// Adds what the taps along the width make of one input line. `first_tap` is the first of them.
  void add_line(const float* in, int64_t first_tap, int64_t strip, const float* weights,
                float* out) const {
    const Slide& width = geometry_.axes[kWidth];
    const int64_t pitch = width.stride * pitch_;
    std::array<const float*, kMostBlockRows> starts;
    for (int64_t tap = 0; tap < width.size; ++tap) {
      const int64_t shift = tap * width.dilation - width.pad;
      const int64_t begin = std::max<int64_t>(-floor_div(shift, width.stride), 0);
      const int64_t end = std::min(width.in, floor_div(width.out - 1 - shift, width.stride) + 1);
      for (int64_t first = begin; first < end; first += kMostBlockRows) {
        const int64_t rows = std::min(kMostBlockRows, end - first);
        for (int64_t i = 0; i < rows; ++i) starts[i] = in + (first + i) * width.step;
        float* sums = out + (first * width.stride + shift) * pitch_;
        weights_.packing.multiply({.starts = starts.data(),
                                   .count = rows,
                                   .depth = channels_,
                                   .first_depth = (first_tap + tap) * channels_},
                                  strip, weights, {sums, pitch, nullptr, sums, pitch});
      }
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const Packing& packing = weights_.packing;
    const auto& [batch, depth, height, width] = geometry_.axes;
    const int64_t groups = weights_.matrices.count();
    const int64_t lines = geometry_.lines();
    machine_.for_each(groups * packing.strips() * lines, packing.cycles(groups * lines * width.in),
                      [&](int64_t task, int) {
                        const int64_t group = task / lines / packing.strips();
                        const int64_t strip = task / lines % packing.strips();
                        const auto [n, d, h] = geometry_.place_of(task % lines);
                        const float* image =
                            input_of(arguments, 0) + n * batch.step + group * channels_;
                        float* out = output_of(arguments) + task % lines * width.out * pitch_ +
                                     group * packing.columns() + packing.first_column(strip);
                        for (int64_t w = 0; w < width.out; ++w)
                          std::fill_n(out + w * pitch_, packing.width(strip), 0.F);
                        for (int64_t tap = 0; tap < depth.size * height.size; ++tap) {
                          const auto frame = source(depth, d, tap / height.size);
                          const auto line = source(height, h, tap % height.size);
                          if (!frame || !line) continue;
                          add_line(image + *frame + *line, tap * width.size, strip,
                                   weights + weights_.offset(group, strip), out);
                        }
                      });
  }

  Geometry geometry_;
  /// In one group.
  int64_t channels_;
  int64_t pitch_;
};

}  // namespace

Recipes conv_transpose_recipes(const Problem& typical) {
  if (!Geometry::serves(op_of(typical).window) || is_planar(typical)) return {};
  return {packing_constants({.name = "transposed",
                             .bind = launch<ConvTransposeJob>,
                             .layout = std::to_string(op_of(typical).groups)},
                            typical, transposed_weights(typical))};
}

}  // namespace conrod::cpu
