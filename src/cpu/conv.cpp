// Direct convolution: a product whose rows are output pixels, read through the window's offsets.
#include <algorithm>

#include "cpu/contraction.h"
#include "cpu/geometry.h"
#include "cpu/program.h"

namespace conrod::cpu {
namespace {

constexpr int kBatch = Geometry::kBatch;
constexpr int kDepth = Geometry::kDepth;
constexpr int kHeight = Geometry::kHeight;
constexpr int kWidth = Geometry::kWidth;

const ir::op::Conv& conv_of(const Problem& problem) {
  return *problem.group.anchored<ir::op::Conv>();
}

/// Whether each channel is an image of its own. It does not depend on the sizes.
bool is_planar(const Problem& problem) {
  const plan::Operand& in = problem.group.inputs[0];
  return in.shape[1] != 1 && in.strides[1] != 1;
}

/// The axes of a filter in the order of the sum, which follows the input's memory. Depth comes
/// first, so that the frames that lie in the padding can be left out.
std::vector<int> sum_order(bool planar) {
  return planar ? std::vector{2, 1, 3, 4} : std::vector{2, 3, 4, 1};
}

Weights weights_of(const Problem& problem) {
  const View filter = as_filter(problem.inputs[1]);
  const int64_t groups = conv_of(problem).groups;
  const int64_t columns = filter.shape[0] / groups;
  const Loops rows(filter.shape, {filter.strides}, sum_order(is_planar(problem)));
  return {{problem.machine, rows.count(), columns},
          {{groups}, {{columns * filter.strides[0]}}, {0}},
          rows,
          filter.strides[0]};
}

/// Merges the axes that a window does not slide along into longer ones, which cut more evenly.
Geometry merged(Geometry geometry) {
  Slide& width = geometry.axes[kWidth];
  for (int axis = kHeight; axis >= kBatch && width.is_pointwise(); --axis) {
    Slide& outer = geometry.axes[axis];
    if (!outer.is_pointwise() || (outer.in > 1 && outer.step != width.step * width.in)) break;
    width.in = width.out = width.in * outer.in;
    outer.in = outer.out = 1;
  }
  return geometry;
}

/// Output pixels that follow each other: a stretch of one axis, and all of those inside it.
struct Box {
  std::array<int64_t, 4> first;
  std::array<int64_t, 4> size;
};

/// Where a box's windows lie along one axis, in floats.
struct Steps {
  int64_t output = 0;
  int64_t tap = 0;
};

/// A copy of the input under a box, with zeros in place of the padding.
class Stage {
 public:
  /// Unless it `pads_depth`, a box is one frame deep, and frames in the padding stay unwritten.
  Stage(const Geometry& geometry, const Box& largest, bool planar, bool pads_depth)
      : geometry_(geometry), largest_(largest), planar_(planar), pads_depth_(pads_depth) {
    size_ = planar ? 1 : geometry.channels;
    for (int axis = kWidth; axis >= kBatch; --axis) {
      const Slide& slide = geometry.axes[axis];
      const int64_t count = largest.size[axis];
      by_tap_[axis] = axis != kWidth && count * slide.size < slide.span(count);
      steps_[axis] = by_tap_[axis] ? Steps{size_, size_ * count}
                                   : Steps{size_ * slide.stride, size_ * slide.dilation};
      pitches_[axis] = size_;
      size_ = checked_mul(size_, extent(axis, count));
      if (planar && axis == kHeight)
        channel_step_ = std::exchange(size_, size_ * geometry.channels);
    }
  }

  int64_t size() const { return size_; }
  const std::array<Steps, 4>& steps() const { return steps_; }
  int64_t channel_step() const { return channel_step_; }

  void fill(const float* input, const Box& box, float* stage) const {
    for (int64_t n = 0; n < box.size[kBatch]; ++n) {
      for (int64_t d = 0; d < extent(kDepth, box.size[kDepth]); ++d) {
        const auto frame = source(kDepth, box, d);
        if (!frame && !pads_depth_) continue;
        for (int64_t h = 0; h < extent(kHeight, box.size[kHeight]); ++h) {
          const auto line = source(kHeight, box, h);
          fill_line(frame && line ? input + *source(kBatch, box, n) + *frame + *line : nullptr, box,
                    stage + n * pitches_[kBatch] + d * pitches_[kDepth] + h * pitches_[kHeight]);
        }
      }
    }
  }

 private:
  int64_t extent(int axis, int64_t count) const {
    const Slide& slide = geometry_.axes[axis];
    return by_tap_[axis] ? largest_.size[axis] * slide.size : slide.span(count);
  }

  /// The input offset of position `at` of the stage, unless that lies in the padding.
  std::optional<int64_t> source(int axis, const Box& box, int64_t at) const {
    const Slide& slide = geometry_.axes[axis];
    const int64_t count = largest_.size[axis];
    if (by_tap_[axis]) at = at % count * slide.stride + at / count * slide.dilation;
    at += slide.origin(box.first[axis]);
    return at >= 0 && at < slide.in ? std::optional(at * slide.step) : std::nullopt;
  }

  /// A null `line` is all padding.
  void fill_line(const float* line, const Box& box, float* to) const {
    const Slide& slide = geometry_.axes[kWidth];
    const int64_t origin = slide.origin(box.first[kWidth]);
    const int64_t width = slide.span(box.size[kWidth]);
    const int64_t begin = std::clamp<int64_t>(-origin, 0, width);
    const int64_t end = line == nullptr ? begin : std::clamp(slide.in - origin, begin, width);
    const int64_t pitch = pitches_[kWidth];
    for (int64_t plane = 0; plane < (planar_ ? geometry_.channels : 1); ++plane) {
      std::fill_n(to + plane * channel_step_, begin * pitch, 0.F);
      std::fill_n(to + plane * channel_step_ + end * pitch, (width - end) * pitch, 0.F);
    }
    if (begin == end) return;
    const float* from = line + (origin + begin) * slide.step;
    if (planar_) {
      copy_matrix(sizeof(float), {from, geometry_.channel_step, slide.step},
                  {to + begin, channel_step_, 1}, geometry_.channels, end - begin);
    } else {
      copy_matrix(sizeof(float), {from, slide.step, 1}, {to + begin * pitch, pitch, 1}, end - begin,
                  geometry_.channels);
    }
  }

  Geometry geometry_;
  Box largest_;
  bool planar_;
  bool pads_depth_;
  /// Whether an axis holds each tap's positions in turn, since the window skips most of its span.
  std::array<bool, 4> by_tap_{};
  std::array<Steps, 4> steps_;
  std::array<int64_t, 4> pitches_{};
  int64_t channel_step_ = 1;
  int64_t size_;
};

class ConvJob : public Contraction {
 public:
  explicit ConvJob(const Problem& problem)
      : Contraction(problem, weights_of(problem)),
        geometry_(merged({problem, conv_of(problem).window})),
        epilogue_(problem, 1, geometry_.pixels()) {
    const Packing& packing = weights_.packing;
    while (geometry_.pixels(cut_axis_ + 1) > packing.block_rows()) ++cut_axis_;
    const int64_t inner = geometry_.pixels(cut_axis_ + 1);
    const int64_t outer = geometry_.pixels() / geometry_.pixels(cut_axis_);
    cut_ = balanced_cut(geometry_.axes[cut_axis_].out, packing.block_rows() / inner,
                        outer * tasks_per_box(), 12.0 / static_cast<double>(inner),
                        machine_.threads());
    boxes_ = outer * cut_.count;
    locate_windows(is_planar(problem));
  }

 private:
  int64_t tasks_per_box() const { return weights_.matrices.count() * weights_.packing.strips(); }

  void locate_windows(bool planar) {
    const auto& axes = geometry_.axes;
    Box largest = box_of(0);
    largest.size[cut_axis_] = cut_.largest();
    skips_frames_ = largest.size[kDepth] == 1;
    int64_t channel_step = geometry_.channel_step;
    for (int axis = kBatch; axis <= kWidth; ++axis) {
      steps_[axis] = {axes[axis].stride * axes[axis].step, axes[axis].dilation * axes[axis].step};
    }
    if (axes[kHeight].meets_padding() || axes[kWidth].meets_padding() ||
        (axes[kDepth].meets_padding() && !skips_frames_)) {
      stage_.emplace(geometry_, largest, planar, !skips_frames_);
      staged_ = workspace_.add<float>(stage_->size(), machine_.threads());
      steps_ = stage_->steps();
      channel_step = stage_->channel_step();
    }
    const int64_t channels = geometry_.channels / weights_.matrices.count();
    group_step_ = channels * channel_step;
    offsets_ = offsets_of(
        {{1, channels, axes[kDepth].size, axes[kHeight].size, axes[kWidth].size},
         {{0, channel_step, steps_[kDepth].tap, steps_[kHeight].tap, steps_[kWidth].tap}},
         sum_order(planar)});
  }

  Box box_of(int64_t number) const {
    Box box{};
    for (int axis = kWidth; axis >= kBatch; --axis) {
      const int64_t out = geometry_.axes[axis].out;
      const Cut cut = axis == cut_axis_ ? cut_ : Cut{out, axis > cut_axis_ ? 1 : out};
      box.first[axis] = cut.first(number % cut.count);
      box.size[axis] = cut.size(number % cut.count);
      number /= cut.count;
    }
    return box;
  }

  int64_t first_pixel(const Box& box) const {
    int64_t pixel = 0;
    for (int axis = kBatch; axis <= kWidth; ++axis) {
      pixel = pixel * geometry_.axes[axis].out + box.first[axis];
    }
    return pixel;
  }

  /// Finds the window of each of the box's pixels, and stages the input if need be.
  Rows rows_of(const plan::Arguments& arguments, const Box& box, int worker,
               const float** starts) const {
    const float* corner = input_of(arguments, 0);
    if (stage_) {
      stage_->fill(corner, box, staged_.in(arguments, worker));
      corner = staged_.in(arguments, worker);
    } else {
      for (int axis = kBatch; axis <= kWidth; ++axis) {
        corner += geometry_.axes[axis].offset(box.first[axis], 0);
      }
    }
    int64_t count = 0;
    for (int64_t n = 0; n < box.size[kBatch]; ++n) {
      for (int64_t d = 0; d < box.size[kDepth]; ++d) {
        for (int64_t h = 0; h < box.size[kHeight]; ++h) {
          const float* line = corner + n * steps_[kBatch].output + d * steps_[kDepth].output +
                              h * steps_[kHeight].output;
          for (int64_t w = 0; w < box.size[kWidth]; ++w) {
            starts[count++] = line + w * steps_[kWidth].output;
          }
        }
      }
    }
    const Slide& depth = geometry_.axes[kDepth];
    const auto [first, frames] =
        skips_frames_ ? depth.taps(box.first[kDepth]) : Slide::Taps{0, depth.size};
    const int64_t frame = std::ssize(offsets_) / depth.size;
    return {starts, count, frames * frame, offsets_.data() + first * frame, 0, first * frame};
  }

  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const Packing& packing = weights_.packing;
    const simd::Sink sink = epilogue_.sink(arguments);
    const double cycles = with_streaming(
        packing.cycles(geometry_.pixels() * weights_.matrices.count()), weights_.size());
    machine_.share(boxes_ * tasks_per_box(), cycles, [&](ThreadPool::Claims& claims) {
      std::array<const float*, kMostBlockRows> starts;
      Rows rows{};
      int64_t located = -1;
      int64_t pixel = 0;
      while (const auto task = claims.next()) {
        if (const int64_t number = *task / tasks_per_box(); number != located) {
          const Box box = box_of(number);
          rows = rows_of(arguments, box, claims.worker(), starts.data());
          pixel = first_pixel(box);
          located = number;
        }
        const int64_t group = *task % tasks_per_box() / packing.strips();
        const int64_t strip = *task % packing.strips();
        const int64_t column = group * packing.columns() + packing.first_column(strip);
        rows.shift = group * group_step_;
        packing.multiply(rows, strip, weights + weights_.offset(group, strip),
                         sink.at(pixel, column));
        epilogue_.finish(arguments, {pixel, rows.count, column, packing.width(strip)});
      }
    });
  }

  Geometry geometry_;
  Epilogue epilogue_;
  int cut_axis_ = kBatch;
  Cut cut_;
  int64_t boxes_ = 0;
  std::optional<Stage> stage_;
  Workspace::Array<float> staged_;
  /// Whether each box is one frame deep, so that the taps in the depth's padding can be left out.
  bool skips_frames_ = false;
  std::array<Steps, 4> steps_;
  int64_t group_step_ = 0;
  std::vector<int64_t> offsets_;
};

}  // namespace

Recipes conv_recipes(const Problem& typical) {
  const ir::op::Conv& conv = conv_of(typical);
  if (!Geometry::serves(conv.window)) return {};
  const Weights weights = weights_of(typical);
  const int64_t rows = Geometry(typical, conv.window).pixels() * conv.groups;
  return {packing_constants({.name = "direct",
                             .bind = launch<ConvJob>,
                             .fuses = true,
                             .cycles = with_streaming(weights.packing.cycles(rows), weights.size()),
                             .layout = fmt::format("{} {}", conv.groups, is_planar(typical))},
                            typical, weights)};
}

}  // namespace conrod::cpu
