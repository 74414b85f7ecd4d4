// RoiAlign's means, with the channels along the vectors. A bin's weight for a pixel is the product
// of one for its line and one for its column, so the lines are blended first, and then the columns.
#include "cpu/loops.h"
#include "cpu/recipe.h"
#include "reference/box_axis.h"

namespace conrod::cpu {
namespace {

class RoiAlignJob : public Job {
 public:
  explicit RoiAlignJob(const Problem& problem)
      : Job(problem),
        op_(*problem.group.anchored<ir::op::RoiAlign>()),
        inputs_(problem.inputs),
        out_strides_(problem.output.strides),
        channels_(inputs_[0].shape[1]),
        height_(inputs_[0].shape[2]),
        width_(inputs_[0].shape[3]),
        weights_(workspace_.add<float>(std::max(height_, width_), machine_.threads())),
        taps_(workspace_.add<simd::Tap>(height_ + width_, machine_.threads())),
        line_(workspace_.add<float>(checked_mul(width_, channels_), machine_.threads())),
        bins_(workspace_.add<float>(op_.width * channels_, machine_.threads())) {}

 private:
  using BoxAxis = reference::BoxAxis<float>;

  /// Puts in `taps` each pixel that the bin samples, by its position. `weights` is spare room.
  static std::span<simd::Tap> taps_of(const BoxAxis& axis, int64_t bin, float* weights,
                                      simd::Tap* taps) {
    int64_t low = INT64_MAX;
    int64_t high = -1;
    const auto for_samples = [&](auto visit) {
      for (int64_t i = 0; i < axis.samples(); ++i) {
        const auto [pixels, shares] = axis.sample(bin, i);
        if (shares[0] != 0 || shares[1] != 0) visit(pixels, shares);
      }
    };
    for_samples([&](const auto& pixels, const auto&) {
      low = std::min(low, pixels[0]);
      high = std::max(high, pixels[1]);
    });
    if (high < 0) return {};
    std::fill(weights + low, weights + high + 1, 0.F);
    for_samples([&](const auto& pixels, const auto& shares) {
      for (const int side : {0, 1}) weights[pixels[side]] += shares[side];
    });
    simd::Tap* end = taps;
    for (int64_t at = low; at <= high; ++at) {
      if (weights[at] != 0) *end++ = {at, weights[at] / static_cast<float>(axis.samples())};
    }
    return {taps, end};
  }

  void align_row(const plan::Arguments& arguments, int64_t box, int64_t row, int worker) const {
    const Shape& strides = inputs_[0].strides;
    const int64_t image =
        static_cast<const int64_t*>(arguments.inputs[2])[box * inputs_[2].strides[0]];
    reference::check_image(image, inputs_[0].shape[0]);
    const auto corner = [&](int i) {
      return input_of(arguments, 1)[box * inputs_[1].strides[0] + i * inputs_[1].strides[1]];
    };
    const BoxAxis down(op_, corner(1), corner(3), op_.height, height_);
    const BoxAxis across(op_, corner(0), corner(2), op_.width, width_);
    const float* in = input_of(arguments, 0) + image * strides[0];
    float* weights = weights_.in(arguments, worker);
    simd::Tap* taps = taps_.in(arguments, worker);
    float* line = line_.in(arguments, worker);
    float* bins = bins_.in(arguments, worker);

    const std::span lines = taps_of(down, row, weights, taps);
    for (simd::Tap& tap : lines) tap.offset *= strides[2];
    for (int64_t bin = 0; bin < op_.width; ++bin) {
      const std::span columns = taps_of(across, bin, weights, taps + height_);
      for (int64_t at = 0; simd::Tap & tap : columns) {
        blend(in + tap.offset * strides[3], lines, line + at);
        tap.offset = std::exchange(at, at + channels_);
      }
      blend(line, columns, bins + bin * channels_);
    }
    float* out = output_of(arguments) + box * out_strides_[0] + row * out_strides_[2];
    copy_matrix(sizeof(float), {bins, channels_, 1}, {out, out_strides_[3], out_strides_[1]},
                op_.width, channels_);
  }

  void blend(const float* in, std::span<const simd::Tap> taps, float* out) const {
    if (taps.empty()) return void(std::fill_n(out, channels_, 0.F));
    machine_.window.blend({in, {}, taps, 0, channels_, out, 0});
  }

  void compute(const plan::Arguments& arguments) const override {
    const int64_t rows = inputs_[1].shape[0] * op_.height;
    machine_.for_each(rows, static_cast<double>(rows * op_.width * (100 + 2 * channels_)),
                      [&](int64_t task, int worker) {
                        align_row(arguments, task / op_.height, task % op_.height, worker);
                      });
  }

  ir::op::RoiAlign op_;
  std::vector<View> inputs_;
  Shape out_strides_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  Workspace::Array<float> weights_;
  /// Those of the lines, and then those of the columns.
  Workspace::Array<simd::Tap> taps_;
  /// A bin's columns once their lines are blended, and a row of finished bins.
  Workspace::Array<float> line_;
  Workspace::Array<float> bins_;
};

}  // namespace

Recipes roi_align_recipes(const Problem& typical) {
  // A row of bins is one task, which must not take too long to wait for.
  constexpr int64_t kMostBins = 64;
  const plan::Group& group = typical.group;
  const auto& op = *group.anchored<ir::op::RoiAlign>();
  if (op.maximum || op.width > kMostBins || !group.inputs[0].pixel_pitch() ||
      group.inputs[0].dtype != DType::Float32 || group.inputs[2].dtype != DType::Int64) {
    return {};
  }
  return {{"roi align", launch<RoiAlignJob>}};
}

}  // namespace conrod::cpu
