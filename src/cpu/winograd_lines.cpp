// Winograd convolution in depth and height alone, for long and strided windows such as those of
// stems. The transforms mix whole lines of the input, and the width is convolved directly.
#include <algorithm>

#include "cpu/epilogue.h"
#include "cpu/stage.h"
#include "cpu/transformed_filter.h"

namespace conrod::cpu {
namespace {

constexpr int kSide = 4;

bool can_transform(const Slide& slide) {
  const int64_t taps = ceil_div(slide.size, slide.stride);
  return slide.dilation == 1 && taps >= 3 && kSide + taps - 1 <= simd::kMostPoints;
}

/// One product's term in depth and in height, as their positions in the schemes.
using Terms = std::pair<size_t, size_t>;

/// All pairs of terms, with those of one point together.
std::vector<Terms> terms_by_point(const Scheme& depth, const Scheme& height) {
  std::vector<Terms> all;
  for (size_t d = 0; d < depth.terms.size(); ++d) {
    for (size_t h = 0; h < height.terms.size(); ++h) all.emplace_back(d, h);
  }
  std::ranges::stable_sort(all, {}, [&](const Terms& terms) {
    return std::pair(depth.terms[terms.first].point, height.terms[terms.second].point);
  });
  return all;
}

std::vector<float> flattened(const Matrix& matrix) {
  std::vector<float> all;
  for (const auto& row : matrix) all.insert(all.end(), row.begin(), row.end());
  return all;
}

/// A scheme, with its matrices as `simd::Mix` takes them.
struct Axis : Scheme {
  Axis(const Slide& slide, int side) : Scheme(side, slide.size, slide.stride) {}

  std::vector<float> to_points = flattened(input);
  std::vector<float> from_points = flattened(output);

  /// The tap of a staged window that holds a term's input.
  int64_t tap_of(size_t term) const { return terms[term].point * phases + terms[term].phase; }
};

struct LineDesign {
  LineDesign(const Problem& problem, const Geometry& geometry, int depth_side, int height_side)
      : depth(geometry.axes[kDepth], depth_side),
        height(geometry.axes[kHeight], height_side),
        planar(is_planar(problem)),
        kept_axes(planar ? std::vector{1, 4} : std::vector{4, 1}),
        terms(terms_by_point(depth, height)),
        filter(problem, kept_axes, {2, 3}, by_term(&Scheme::filter), by_term(&Scheme::unfilter)) {}

  Matrix by_term(Matrix Scheme::*matrix) const {
    Matrix rows;
    for (const auto& [d, h] : terms)
      rows.push_back(nested({(depth.*matrix)[d]}, {(height.*matrix)[h]})[0]);
    return rows;
  }

  int64_t points() const { return int64_t{depth.points()} * height.points(); }

  /// The tiles of one pixel's width.
  int64_t tiles(const Geometry& geometry) const {
    return geometry.axes[kBatch].out * ceil_div(geometry.axes[kDepth].out, depth.side()) *
           ceil_div(geometry.axes[kHeight].out, height.side()) * geometry.axes[kWidth].out;
  }

  /// The floats that one such tile stages.
  int64_t staged(const Geometry& geometry) const {
    return points() * depth.phases * height.phases * geometry.axes[kWidth].stride *
           geometry.channels;
  }

  double cycles(const Machine& machine, const Geometry& geometry) const {
    const Packing& packing = filter.packing();
    const int64_t passes = 1 + (depth.side() > 1 ? 1 : 0) + (height.side() > 1 ? 1 : 0);
    const int64_t floats =
        staged(geometry) + points() * round_up(packing.columns(), simd::kMaxLanes);
    // The weights are read again for each line of tiles.
    const double rereading =
        1.1 + 4.0 / static_cast<double>(std::max<int64_t>(geometry.axes[kWidth].out, 1));
    return with_streaming(rereading * packing.cycles(tiles(geometry)), packing.size()) +
           3.5 * static_cast<double>(passes * tiles(geometry) * floats) / machine.lanes();
  }

  Axis depth;
  Axis height;
  bool planar;
  std::vector<int> kept_axes;
  std::vector<Terms> terms;
  TransformedFilter filter;
};

class LinesJob : public TransformingJob {
 public:
  LinesJob(const Problem& problem, const LineDesign& design)
      : TransformingJob(problem, design.filter),
        design_(design),
        geometry_(merged({problem, conv_of(problem).window})),
        epilogue_(problem, 1, geometry_.pixels()),
        pitch_(round_up(std::min<int64_t>(packing_.columns(), simd::kMaxPanel), simd::kMaxLanes)),
        bundles_(design.tiles(geometry_) / geometry_.axes[kWidth].out),
        cut_(cut_width()),
        stage_(make_stage()),
        point_step_((cut_.largest() * pitch_) | simd::kMaxLanes),
        staged_(workspace_.add<float>(stage_.size(), machine_.threads())),
        products_(workspace_.add<float>(design.points() * point_step_, machine_.threads())) {
    locate_terms();
  }

 private:
  static constexpr int64_t kMostPixels = 120;

  Cut cut_width() const {
    constexpr int64_t kCachedFloats = 128 << 10;
    const int64_t pixel_floats = design_.staged(geometry_) + design_.points() * pitch_;
    return balanced_cut(geometry_.axes[kWidth].out,
                        std::clamp<int64_t>(kCachedFloats / pixel_floats, 42, kMostPixels),
                        bundles_ * packing_.strips(), kFetchRows, machine_.threads());
  }

  /// Every phase is staged at the same length, as if the window had more taps.
  Stage make_stage() const {
    Geometry longer = geometry_;
    longer.axes[kDepth].size = round_up(longer.axes[kDepth].size, design_.depth.phases);
    longer.axes[kHeight].size = round_up(longer.axes[kHeight].size, design_.height.phases);
    return {longer,
            {{}, {1, design_.depth.side(), design_.height.side(), cut_.largest()}},
            design_.planar,
            true};
  }

  void locate_terms() {
    const auto& steps = stage_.steps();
    const std::vector<int64_t> kept =
        offsets_of({{1, geometry_.channels, 1, 1, geometry_.axes[kWidth].size},
                    {{0, stage_.channel_step(), 0, 0, steps[kWidth].tap}},
                    design_.kept_axes});
    depths_.resize(design_.points());
    for (const auto& [d, h] : design_.terms) {
      const int64_t line = design_.depth.tap_of(d) * steps[kDepth].tap +
                           design_.height.tap_of(h) * steps[kHeight].tap;
      for (const int64_t offset : kept) offsets_.push_back(line + offset);
      depths_[design_.depth.terms[d].point * design_.height.points() +
              design_.height.terms[h].point] += std::ssize(kept);
    }
  }

  Box box_of(int64_t number) const {
    const int64_t piece = number % cut_.count;
    Box box = {{0, 0, 0, cut_.first(piece)},
               {1, design_.depth.side(), design_.height.side(), cut_.size(piece)}};
    number /= cut_.count;
    for (int axis = kHeight; axis >= kBatch; --axis) {
      const int64_t tiles = ceil_div(geometry_.axes[axis].out, box.size[axis]);
      box.first[axis] = number % tiles * box.size[axis];
      number /= tiles;
    }
    return box;
  }

  /// Transforms each phase of each stretch of the stage that `axis` runs through.
  void to_points(const Axis& axis, int64_t step, float* stage) const {
    if (axis.side() == 1) return;
    const int64_t stretch = axis.points() * axis.phases * step;
    for (float* at = stage; at < stage + stage_.size(); at += stretch) {
      machine_.winograd.mix({at,
                             {axis.points(), axis.phases * step},
                             axis.phases * step,
                             axis.points(),
                             axis.to_points.data()});
    }
  }

  void from_points(const Axis& axis, int64_t step, int64_t length, float* products) const {
    if (axis.side() == 1) return;
    machine_.winograd.mix(
        {products, {axis.points(), step}, length, axis.side(), axis.from_points.data()});
  }

  void multiply(const float* stage, int64_t pixels, int64_t strip, float* products) const {
    std::array<const float*, kMostPixels> starts;
    for (int64_t i = 0; i < pixels; ++i) starts[i] = stage + i * stage_.steps()[kWidth].output;
    const int64_t frame_step = design_.height.points() * point_step_;
    int64_t first = 0;
    auto depth = depths_.begin();
    for (int d = 0; d < design_.depth.points(); ++d) {
      float* frame = products + d * frame_step;
      for (int h = 0; h < design_.height.points(); ++h, first += *depth++) {
        packing_.multiply({starts.data(), pixels, *depth, &offsets_[first], 0, first}, strip,
                          packed_ + packing_.offset(strip), {frame + h * point_step_, pitch_});
      }
      from_points(design_.height, point_step_, pixels * pitch_, frame);
    }
  }

  bool drain(const plan::Arguments& arguments, const Box& box, int64_t strip,
             float* products) const {
    const auto& [batch, depth, height, width] = geometry_.axes;
    const auto [n, first_frame, first_line, first_pixel] = box.first;
    const int64_t pixels = box.size[kWidth];
    const int64_t column = packing_.first_column(strip);
    const int64_t columns = packing_.width(strip);
    const simd::Sink sink = epilogue_.sink(arguments);
    const int64_t frame_step = design_.height.points() * point_step_;
    bool finite = true;
    for (int64_t h = 0; h < std::min(box.size[kHeight], height.out - first_line); ++h) {
      float* line = products + h * point_step_;
      from_points(design_.depth, frame_step, pixels * pitch_, line);
      for (int64_t d = 0; d < std::min(box.size[kDepth], depth.out - first_frame); ++d) {
        const int64_t pixel =
            ((n * depth.out + first_frame + d) * height.out + first_line + h) * width.out +
            first_pixel;
        finite &= machine_.winograd.drain_rows(line + d * frame_step, {pixels, pitch_}, columns,
                                               sink.at(pixel, column));
        epilogue_.finish(arguments, {pixel, pixels, column, columns});
      }
    }
    return finite;
  }

  bool convolve(const plan::Arguments& arguments) const override {
    std::atomic<bool> finite = true;
    const int64_t strips = packing_.strips();
    machine_.share(bundles_ * cut_.count * strips, design_.cycles(machine_, geometry_),
                   [&](ThreadPool::Claims& claims) {
                     float* stage = staged_.in(arguments, claims.worker());
                     float* products = products_.in(arguments, claims.worker());
                     int64_t staged = -1;
                     while (const auto task = claims.next()) {
                       const Box box = box_of(*task / strips);
                       if (std::exchange(staged, *task / strips) != *task / strips) {
                         stage_.fill(input_of(arguments, 0), box, stage);
                         to_points(design_.depth, stage_.steps()[kDepth].tap, stage);
                         to_points(design_.height, stage_.steps()[kHeight].tap, stage);
                       }
                       multiply(stage, box.size[kWidth], *task % strips, products);
                       if (!drain(arguments, box, *task % strips, products)) finite = false;
                     }
                   });
    return finite;
  }

  const LineDesign& design_;
  Geometry geometry_;
  Epilogue epilogue_;
  int64_t pitch_;
  /// The tiles in batch, depth and height.
  int64_t bundles_;
  Cut cut_;
  Stage stage_;
  int64_t point_step_;
  Workspace::Array<float> staged_;
  Workspace::Array<float> products_;
  /// Where in the stage the filter's rows find their inputs, and how many rows each point has.
  std::vector<int64_t> offsets_;
  std::vector<int64_t> depths_;
};

}  // namespace

Recipes winograd_line_recipes(const Problem& typical) {
  if (!TransformedFilter::serves(typical)) return {};
  const Geometry geometry = merged({typical, conv_of(typical).window});
  const auto sides = [&](int axis) {
    return can_transform(geometry.axes[axis]) ? std::vector{1, kSide} : std::vector{1};
  };
  Recipes recipes;
  for (const int depth_side : sides(kDepth)) {
    for (const int height_side : sides(kHeight)) {
      if (depth_side * height_side == 1) continue;
      const auto design =
          std::make_shared<const LineDesign>(typical, geometry, depth_side, height_side);
      if (!design->filter.is_affordable(typical.machine)) continue;
      recipes.push_back(transforming_recipe<LinesJob>(
          fmt::format("winograd {}x{}x1", depth_side, height_side), typical.machine, design,
          design->cycles(typical.machine, geometry)));
      recipes.back().layout =
          fmt::format("{} {}", design->planar, join(conv_of(typical).window.stride, ","));
    }
  }
  return recipes;
}

}  // namespace conrod::cpu
