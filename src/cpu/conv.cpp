// Direct convolution: a product whose rows are output pixels, read through the window's offsets.
#include <algorithm>
#include <cmath>

#include "cpu/contraction.h"
#include "cpu/depthwise.h"
#include "cpu/outlet.h"
#include "cpu/stage.h"
#include "cpu/tiles.h"
#include "cpu/words.h"

namespace conrod::cpu {
namespace {

/// The axes of a filter in the order of the sum, which follows the input's memory. Depth comes
/// first, so that the frames that lie in the padding can be left out.
std::vector<int> sum_order(bool planar) {
  return planar ? std::vector{2, 1, 3, 4} : std::vector{2, 3, 4, 1};
}

/// Halves are staged pixel by pixel, however their floats lie.
bool sums_planes(const Problem& problem) { return problem.halves == nullptr && is_planar(problem); }

/// Each tap's channels must fill whole vectors.
bool sums_dots(const Problem& problem) {
  const ir::op::Conv& conv = conv_of(problem);
  const ir::Dims& filter = problem.group.inputs[1].shape;
  return filter[1] % problem.machine.lanes() == 0 && !is_planar(problem) &&
         gains_by_dots(problem, filter[1] * element_count(conv.window.size),
                       filter[0] / conv.groups);
}

Weights conv_weights(const Problem& problem) {
  const View filter = as_filter(problem.inputs[1]);
  const int64_t groups = conv_of(problem).groups;
  const int64_t columns = filter.shape[0] / groups;
  const Loops rows(filter.shape, {filter.strides}, sum_order(sums_planes(problem)));
  const auto& kernels = sums_dots(problem) ? problem.machine.dots : product_kernels(problem);
  return {Packing(kernels, rows.count(), columns).shared_by(problem.machine.threads()),
          {{groups}, {{columns * filter.strides[0]}}, {0}},
          rows,
          filter.strides[0]};
}

class ConvJob : public Contraction {
 public:
  ConvJob(const Problem& problem, bool skips_padding)
      : Contraction(problem, conv_weights(problem)),
        geometry_(merged({problem, conv_of(problem).window})),
        outlet_(problem, 1, geometry_.pixels(), workspace_),
        skips_padding_(skips_padding) {
    if (weights_.packing.tiled()) {
      cut_for_tiles();
    } else {
      cut_for_vectors();
    }
    boxes_ = geometry_.pixels() / geometry_.pixels(cut_axis_) * cut_.count;
    locate_windows(problem);
  }

 private:
  int64_t tasks_per_box() const { return weights_.matrices.count() * bands_.count; }

  void cut_for_vectors() {
    const Packing& packing = weights_.packing;
    bands_ = {packing.strips(), packing.strips()};
    int64_t most = packing.block_rows();
    if (shares_pixels(geometry_, machine_.threads()) && packing.depth() < 4 * geometry_.pixels()) {
      most = std::min(most, ceil_div(geometry_.pixels(), machine_.threads()));
    }
    while (geometry_.pixels(cut_axis_ + 1) > most) ++cut_axis_;
    const int64_t inner = geometry_.pixels(cut_axis_ + 1);
    const int64_t outer = geometry_.pixels() / geometry_.pixels(cut_axis_);
    cut_ = balanced_cut(geometry_.axes[cut_axis_].out, most / inner, outer * tasks_per_box(),
                        kFetchRows / static_cast<double>(inner), machine_.threads());
  }

  /// The input's pixels under the largest box of a cut along `axis`.
  int64_t pixels_under(int axis, int64_t size) const {
    int64_t pixels = 1;
    for (int other = kBatch; other <= kWidth; ++other) {
      const Slide& slide = geometry_.axes[other];
      const int64_t outer = other == axis ? size : 1;
      const int64_t count = other > axis ? slide.out : outer;
      pixels = checked_mul(pixels, std::min(slide.span(count), count * slide.size));
    }
    return pixels;
  }

  void cut_for_tiles() {
    const int64_t groups = weights_.matrices.count();
    TileWork best;
    for (int axis = kBatch; axis <= kWidth; ++axis) {
      const int64_t inner = geometry_.pixels(axis + 1);
      if (inner > kMostBlockRows) continue;
      const TileWork work = divide_for_tiles(
          weights_.packing,
          {geometry_.pixels() / geometry_.pixels(axis), geometry_.axes[axis].out, inner, groups},
          machine_.threads(),
          [&](int64_t size) { return checked_mul(pixels_under(axis, size), geometry_.channels); });
      if (work.cycles < best.cycles) std::tie(best, cut_axis_) = std::pair(work, axis);
    }
    cut_ = best.blocks;
    bands_ = best.bands;
  }

  /// Tile registers read whole runs of words, and rows beyond a box's own, so they need a stage.
  std::optional<Words> staged_words(const Problem& problem) const {
    const bool tiled = weights_.packing.tiled();
    if (!tiled && problem.halves == nullptr) return std::nullopt;
    const int64_t groups = weights_.matrices.count();
    const int64_t words = problem.inputs[1].shape[1];
    return Words{groups, words, tiled ? tile_pitch(groups * words) : groups * words,
                 problem.narrowing()};
  }

  void locate_windows(const Problem& problem) {
    const bool planar = sums_planes(problem);
    const auto& axes = geometry_.axes;
    Box largest = box_of(0);
    largest.size[cut_axis_] = cut_.largest();
    skips_frames_ = largest.size[kDepth] == 1;
    int64_t channel_step = geometry_.channel_step;
    for (int axis = kBatch; axis <= kWidth; ++axis) {
      steps_[axis] = {axes[axis].stride * axes[axis].step, axes[axis].dilation * axes[axis].step};
    }
    const std::optional<Words> words = staged_words(problem);
    const int64_t channels = problem.inputs[1].shape[1];
    if (words || axes[kHeight].meets_padding() || axes[kWidth].meets_padding() ||
        (axes[kDepth].meets_padding() && !skips_frames_)) {
      stage_.emplace(geometry_, largest, planar, !skips_frames_, words);
      steps_ = stage_->steps();
      channel_step = stage_->channel_step();
      int64_t slack = 0;
      if (weights_.packing.tiled()) {
        const Steps& width = steps_[kWidth];
        spacing_ = largest.size[kWidth] > 1 ? width.output : words.value().pitch;
        run_ = tile_run(width.tap == channels ? channels * axes[kWidth].size : channels);
        slack = checked_mul(spacing_, simd::kTileSide);
      }
      staged_ = workspace_.add<float>(stage_->size() + slack, machine_.threads());
    }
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
    Rows rows = {starts, count, frames * frame, offsets_.data() + first * frame, 0, first * frame};
    if (skips_padding_) mark_padding(box, frame, rows);
    return rows;
  }

  /// Finds a frame's first and last taps that only meet padding, as most do under a wide dilation.
  void mark_padding(const Box& box, int64_t frame, Rows& rows) const {
    int64_t per_tap = frame;
    for (const int axis : {kHeight, kWidth}) {
      const Slide& slide = geometry_.axes[axis];
      const Slide::Taps earliest = slide.taps(box.first[axis]);
      per_tap /= slide.size;
      rows.leading_zeros += slide.taps(box.first[axis] + box.size[axis] - 1).first * per_tap;
      rows.trailing_zeros += (slide.size - earliest.first - earliest.count) * per_tap;
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const float* weights = packed_weights(arguments);
    const Packing& packing = weights_.packing;
    const double cycles = with_streaming(
        packing.cycles(geometry_.pixels() * weights_.matrices.count()), weights_.size());
    machine_.share(boxes_ * tasks_per_box(), cycles, [&](ThreadPool::Claims& claims) {
      std::array<const float*, kMostBlockRows> starts;
      Tiler tiler(spacing_, run_);
      Rows rows{};
      int64_t located = -1;
      int64_t pixel = 0;
      while (const auto task = claims.next()) {
        if (const int64_t number = *task / tasks_per_box(); number != located) {
          const Box box = box_of(number);
          rows = rows_of(arguments, box, claims.worker(), starts.data());
          if (packing.tiled()) tiler.cover(rows);
          pixel = first_pixel(box);
          located = number;
        }
        const int64_t group = *task % tasks_per_box() / bands_.count;
        const int64_t band = *task % bands_.count;
        rows.shift = group * group_step_;
        for (int64_t strip = bands_.first(band); strip < bands_.first(band + 1); ++strip) {
          const int64_t column = group * packing.columns() + packing.first_column(strip);
          const Block block = {pixel, rows.count, column, packing.width(strip)};
          packing.multiply(rows, strip, weights + weights_.offset(group, strip),
                           outlet_.sink(arguments, block, claims.worker()));
          outlet_.finish(arguments, block, claims.worker());
        }
      }
    });
  }

  Geometry geometry_;
  Outlet outlet_;
  bool skips_padding_;
  int cut_axis_ = kBatch;
  Cut cut_;
  /// Of the strips. A task is one band of one group in one box.
  Cut bands_;
  int64_t boxes_ = 0;
  std::optional<Stage> stage_;
  Workspace::Array<float> staged_;
  /// Whether each box is one frame deep, so that the taps in the depth's padding can be left out.
  bool skips_frames_ = false;
  std::array<Steps, 4> steps_;
  int64_t group_step_ = 0;
  std::vector<int64_t> offsets_;
  /// Those of `simd::Tiling`.
  int64_t spacing_ = 0;
  int64_t run_ = 0;
};

/// Which taps are left out depends on the number of threads, so all must be finite.
bool skips_padding(const Problem& typical) {
  const std::optional<Tensor>& weights = typical.group.inputs[1].constant;
  return std::ranges::max(conv_of(typical).window.dilation) > 1 && !sums_planes(typical) &&
         weights && weights->dtype() == DType::Float32 &&
         std::ranges::all_of(weights->values<float>(), [](float x) { return std::isfinite(x); });
}

LaunchPtr bind_with_depthwise(const Problem& problem, const Problem& depthwise) {
  return multiplies_bytes(problem.group) || sums_dots(problem)
             ? nullptr
             : bind_expansion(problem, conv_weights(problem), depthwise);
}

}  // namespace

Recipes conv_recipes(const Problem& typical) {
  const ir::op::Conv& conv = conv_of(typical);
  if (!Geometry::serves(conv.window)) return {};
  const Weights weights = conv_weights(typical);
  const int64_t rows = Geometry(typical, conv.window).pixels() * conv.groups;
  const auto bind = [skips = skips_padding(typical)](const Problem& problem) {
    return std::make_unique<ConvJob>(problem, skips);
  };
  return {packing_constants({.name = sums_dots(typical) ? "direct dots" : "direct",
                             .bind = bind,
                             .fuses = true,
                             .cycles = with_streaming(weights.packing.cycles(rows), weights.size()),
                             .layout = fmt::format("{} {}", conv.groups, sums_planes(typical)),
                             .bind_with_depthwise = bind_with_depthwise},
                            typical, weights)};
}

}  // namespace conrod::cpu
