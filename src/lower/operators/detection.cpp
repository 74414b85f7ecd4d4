// Boxes and regions: ONNX's operators, and TensorRT's plugins for regions.
#include <limits>

#include "lower/control.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

/// A bound on the boxes that outlive suppression, which spares later checks of their number.
int64_t most_kept(Expr scores, Expr limit) {
  expect_rank(scores, 3, "the scores");
  const std::optional<Dims> known = ir::known_sizes(limit);
  const Dim each = known ? min(max(known->front(), 0), scores.dim(2)) : scores.dim(2);
  return std::clamp<int64_t>((scores.dim(0) * scores.dim(1) * each).bounds().high, 1, ir::kMaxSize);
}

Exprs non_max_suppression(Call& call) {
  const auto setting = [&](int i, double otherwise, DType dtype) {
    const bool given = call.has(i) && call.input(i).count() != 0;
    return given ? cast(call.scalar(i), dtype) : scalar(call.builder(), otherwise, dtype);
  };
  const Expr limit = setting(2, 0, DType::Int64);
  const Dim count = call.builder().graph().fresh_symbol({0, most_kept(call.input(1), limit)});
  return add(call.builder(), op::Nms{call.flag("center_point_box"), count},
             {call.input(0), call.input(1), limit, setting(3, 0, DType::Float32),
              setting(4, kLowest, DType::Float32)},
             {count});
}

Exprs align(Call& call, bool half_pixel, bool maximum) {
  const op::RoiAlign align{call.positive("output_height", 1),
                           call.positive("output_width", 1),
                           call.integer("sampling_ratio", 0),
                           call.real("spatial_scale", 1),
                           half_pixel,
                           maximum};
  return {call.input(0).apply(align, {call.input(1), cast(call.input(2), DType::Int64)})};
}

Exprs roi_align(Call& call) {
  // Opset 10 had no half-pixel shift.
  const char* const mode = "coordinate_transformation_mode";
  const bool half_pixel = call.has(mode)
                              ? call.choice(mode, {"half_pixel", "output_half_pixel"}) == 0
                              : call.opset() >= 16;
  return align(call, half_pixel, call.choice("mode", {"avg", "max"}) == 1);
}

Exprs roi_align_plugin(Call& call) {
  return align(call, call.flag("coordinate_transformation_mode", true), !call.flag("mode", true));
}

/// [bins, length]: which places along an axis each bin of a region covers.
Expr covered(Expr first, Expr last, int64_t bins, const Dim& length) {
  ir::Builder& builder = *first.builder;
  const Expr width = maximum(last - first + 1, 1) / first.like(Dim(bins));
  const Expr bin = widen(iota(builder, bins, 1));
  const Expr places = widen(iota(builder, length)) - first;
  return at_least(places, map(Fn::Floor, bin * width)) &
         less(places, map(Fn::Ceil, (bin + 1) * width));
}

Exprs max_roi_pool(Call& call) {
  const Expr x = call.input(0);
  const Expr regions = cast(call.input(1), DType::Float32);
  expect_rank(x, 4, "the input");
  expect_rank(regions, 2, "the regions");
  const Shape bins = call.integers("pooled_shape");
  CONROD_CHECK(bins.size() == 2, "'pooled_shape' must hold two sizes");
  const auto pool_one = [&](const Trip& trip) {
    const Expr region = trip.item(trip.captured[1]);
    const Expr scaled = region * call.real("spatial_scale", 1);
    const Expr corners = map(Fn::Sign, scaled) * map(Fn::Floor, map(Fn::Abs, scaled) + 0.5);
    Expr y = gather(trip.captured[0], 0, cast(pick(region, 0, 0), DType::Int64));
    // Each round pools the last axis, and turns the other one into its place.
    for (const int i : {1, 0}) {
      const Expr mask =
          covered(pick(corners, 0, 2 - i), pick(corners, 0, 4 - i), bins[i], y.dim(2));
      y = transpose_matrix(
          squeeze(reduce(Reduction::Max, where(mask, unsqueeze(y, 2), kLowest), {3}), 3));
    }
    return TripResults{{}, {}, {where(equal(y, kLowest), y.like(0), y)}};
  };
  return repeat(call.builder(), size(call.builder(), regions.dim(0)), {}, {}, {x, regions},
                pool_one);
}

struct Pyramid {
  int64_t bins;
  int64_t ratio;
  int64_t transform;
};

/// The ends, along one axis, of the box that RoiAlign samples where the plugin does.
Exprs sampled_span(const Pyramid& pyramid, Expr low, Expr high, const Dim& length) {
  const auto bins = static_cast<double>(pyramid.bins);
  const Expr extent = low.like(pyramid.transform < 0 ? length - 1 : length);
  // RoiAlign takes no sample from a box of no width.
  const Expr step = maximum((high - low) * extent, 1e-4) /
                    (pyramid.transform < 0 ? std::max(bins - 1, 1.0) : bins);
  const Expr samples = pyramid.ratio > 0 ? step.like(Dim(pyramid.ratio)) : map(Fn::Ceil, step);
  // It also gives 0 beyond the map, where the plugin reads the last element.
  Expr start = minimum(low * extent, low.like(length) - 0.5) + (pyramid.transform == 2 ? 0 : 0.5);
  if (pyramid.transform <= 0) start = start - step / samples * 0.5;
  return {start, start + step * bins};
}

Exprs pyramid_roi_align(Call& call) {
  const bool legacy = call.flag("legacy");
  const Pyramid pyramid{call.positive("pooled_size", 7),
                        legacy ? 1 : call.integer("sampling_ratio", 0),
                        legacy ? -1 : call.integer("roi_coords_transform", 2)};
  CONROD_EXPECT(pyramid.transform >= 0 || pyramid.ratio == 1,
                "roi_coords_transform=-1 is supported only with sampling_ratio=1");
  const std::vector<float> image =
      call.has("image_size") ? call.reals("image_size") : std::vector(2, 1024.0F);
  CONROD_CHECK(image.size() == 2, "'image_size' must hold two sizes");
  const Expr regions = call.input(0);
  expect_rank(regions, 3, "the regions");
  Exprs low;
  Exprs high;
  Expr area = regions.like(1);
  for (const int axis : {0, 1}) {
    const int at = legacy || call.flag("roi_coords_swap") ? axis : 1 - axis;
    const double unit = !legacy && call.flag("roi_coords_absolute", true) ? image[axis] : 1;
    const Expr a = clamp(flatten(pick(regions, 2, at)) / unit, 0, 1);
    const Expr b = clamp(flatten(pick(regions, 2, at + 2)) / unit, 0, 1);
    low.push_back(minimum(a, b));
    high.push_back(maximum(a, b));
    area = area * (high[axis] - low[axis] +
                   (!legacy && call.flag("roi_coords_plusone") ? 1 / image[axis] : 0));
  }
  const double scale = call.real("fpn_scale", 224);
  double least_area =
      legacy ? 224.0 * 224 / (8 << 20) : scale * scale / (4.0 * image[0] * image[1]);
  const Expr images = repeat_elements(iota(call.builder(), regions.dim(0)), {regions.dim(1)});
  Expr y;
  for (int level = 1; level <= 4; ++level) {
    const Expr map = call.input(level);
    expect_rank(map, 4, "a feature map");
    const Exprs rows = sampled_span(pyramid, low[0], high[0], map.dim(2));
    const Exprs columns = sampled_span(pyramid, low[1], high[1], map.dim(3));
    const Expr pooled =
        map.apply(op::RoiAlign{pyramid.bins, pyramid.bins, pyramid.ratio, 1, true, false},
                  {stack({columns[0], rows[0], columns[1], rows[1]}, 1), images});
    y = y ? where(along(greater(area, std::exchange(least_area, least_area * 4)), 0, 4), pooled, y)
          : pooled;
  }
  return {replace_axes(y, 0, 1, dims_of(regions, 0, 2))};
}

}  // namespace

Operators detection_operators() {
  return {
      {"MaxRoiPool", max_roi_pool},
      {"NonMaxSuppression", non_max_suppression},
      {"RoiAlign", roi_align},
      {"*::PyramidROIAlign_TRT", pyramid_roi_align, "Transform -1 only with one sample to a bin"},
      {"*::ROIAlign_TRT", roi_align_plugin},
  };
}

}  // namespace conrod::lower
