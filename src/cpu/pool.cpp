// Pooling in two steps: the lines under a window are folded into one, and then its pixels.
#include "cpu/geometry.h"
#include "cpu/loops.h"

namespace conrod::cpu {
namespace {

using Kind = ir::op::Pool::Kind;

class PoolJob : public Job {
 public:
  explicit PoolJob(const Problem& problem)
      : Job(problem),
        kind_(problem.group.anchored<ir::op::Pool>()->kind),
        geometry_(problem, problem.group.anchored<ir::op::Pool>()->window),
        out_pitch_(problem.group.output().pixel_pitch().value().evaluate(problem.binding)),
        folded_(workspace_.add<float>(geometry_.axes[kWidth].in * geometry_.channels,
                                      machine_.threads())) {}

 private:
  simd::Fold fold() const { return kind_ == Kind::Max ? simd::Fold::Max : simd::Fold::Sum; }

  /// What one axis contributes to a mean's divisor.
  int64_t divisor(const Slide& slide, int64_t at) const {
    if (kind_ == Kind::Max) return 1;
    if (kind_ == Kind::Mean) return slide.taps(at).count;
    return slide.taps_within(at, -slide.pad, slide.in + slide.pad_after).count;
  }

  void fold_lines(const float* in, const std::array<int64_t, 3>& place, float* folded) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    const auto [n, d, h] = place;
    const Slide::Taps frames = depth.taps(d);
    const Slide::Taps lines = height.taps(h);
    const bool dense = width.step == geometry_.channels;
    machine_.window.fold_rows(
        {fold(),
         in + n * batch.step + depth.offset(d, frames.first) + height.offset(h, lines.first),
         {frames.count, depth.dilation * depth.step},
         {lines.count, height.dilation * height.step},
         {dense ? 1 : width.in, width.step},
         (dense ? width.in : 1) * geometry_.channels,
         1,
         folded,
         geometry_.channels});
  }

  void fold_pixels(const float* folded, int64_t line_divisor, float* out) const {
    const Slide& width = geometry_.axes[kWidth];
    const int64_t channels = geometry_.channels;
    for (int64_t at = 0; at < width.out;) {
      const Slide::Taps taps = width.taps(at);
      // The windows that lie wholly inside are all alike.
      const int64_t room = width.in - width.origin(at) - width.span(1);
      const int64_t pixels =
          taps.count == width.size ? std::min(width.out - at, room / width.stride + 1) : 1;
      machine_.window.fold_rows(
          {fold(),
           folded + (width.origin(at) + taps.first * width.dilation) * channels,
           {},
           {taps.count, width.dilation * channels},
           {pixels, width.stride * channels},
           channels,
           1 / static_cast<float>(std::max<int64_t>(line_divisor * divisor(width, at), 1)),
           out + at * out_pitch_,
           out_pitch_});
      at += pixels;
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const auto& [batch, depth, height, width] = geometry_.axes;
    const auto loads = static_cast<double>(geometry_.lines() * width.in * geometry_.channels) *
                       static_cast<double>(depth.size * height.size + width.size);
    machine_.for_each(geometry_.lines(), loads / machine_.lanes(), [&](int64_t line, int worker) {
      const auto place = geometry_.place_of(line);
      float* folded = folded_.in(arguments, worker);
      fold_lines(input_of(arguments, 0), place, folded);
      fold_pixels(folded, divisor(depth, place[1]) * divisor(height, place[2]),
                  output_of(arguments) + line * width.out * out_pitch_);
    });
  }

  Kind kind_;
  Geometry geometry_;
  int64_t out_pitch_;
  Workspace::Array<float> folded_;
};

/// A line is one task, so one that would take too long to wait for is left to the reference.
LaunchPtr launch_pool(const Problem& problem) {
  constexpr double kMostLoads = 1 << 28;
  const Geometry geometry(problem, problem.group.anchored<ir::op::Pool>()->window);
  const Slide& width = geometry.axes[kWidth];
  const double loads = static_cast<double>(width.out * geometry.channels) *
                       static_cast<double>(std::min(width.size, width.in));
  return loads > kMostLoads ? nullptr : launch<PoolJob>(problem);
}

}  // namespace

Recipes pool_recipes(const Problem& typical) {
  const plan::Group& group = typical.group;
  if (!Geometry::serves(group.anchored<ir::op::Pool>()->window) || !group.inputs[0].pixel_pitch()) {
    return {};
  }
  return {{"pool", launch_pool}};
}

}  // namespace conrod::cpu
