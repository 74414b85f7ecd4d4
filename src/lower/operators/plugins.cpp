// TensorRT's plugins, which people splice into their files. The plugins for regions are with
// ONNX's own, in detection.cpp.
#include <cmath>

#include "lower/operators/activation.h"
#include "lower/operators/normalisation.h"
#include "lower/operators/sampling.h"
#include "lower/operators/window.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

constexpr double kNoScore = -std::numeric_limits<double>::infinity();
constexpr const char* kNoSurgery =
    "\n  the model needs no surgery here: give the file as it was exported";

/// Some of a detector's pairs of a box and a class, best first.
struct Ranked {
  Expr scores;
  /// Where each stood before it was ranked.
  Expr sources;

  Expr is_real() const { return greater(scores, kNoScore); }
};

/// The best `count` along axis 1. Those that are not `eligible`, or not there, are not real.
Ranked best(Expr scores, Expr eligible, const Dim& count) {
  const Dim& length = scores.dim(1);
  const Expr padded =
      pad(where(eligible, scores, kNoScore), 1, 0, max(count - length, 0), kNoScore);
  const Exprs top = add(*scores.builder, op::TopK{1, count}, {padded});
  return {top[0], minimum(top[1], top[1].like(length - 1))};
}

Expr boxes_at(Expr boxes, Expr places) {
  return gather_elements(boxes, 1, broadcast_to(unsqueeze(places, 2), joined(places.shape(), {4})));
}

/// Which of `boxes` [B, K, 4], best first, outlive suppression within the groups that `members`
/// [B, groups, K] marks.
Expr survivors(Expr boxes, Expr members, int64_t most, float overlap) {
  ir::Builder& builder = *boxes.builder;
  const Dim& length = boxes.dim(1);
  const Expr priority = where(members, widen(size(builder, length) - iota(builder, length)), 0);
  const Expr kept = widen(boxes).apply(op::Suppress{false, min(length, most)},
                                       {priority, priority.like(overlap), priority.like(0)});
  // An empty place holds -1, which marks a spare one at the end.
  const Expr places = reshape(kept, {kept.dim(0), kept.dim(1) * kept.dim(2)});
  const Expr marks =
      broadcast_to(priority.like(0), {boxes.dim(0), length + 1})
          .apply(op::ScatterElements{1}, {places, broadcast_to(priority.like(1), places.shape())});
  return greater(slice(marks, 1, 0, length), 0);
}

Expr count_of(Expr real) { return reduce(Reduction::Sum, cast(real, DType::Int32), {1}); }
Expr half_of(Expr boxes, int which) { return slice(boxes, boxes.rank() - 1, 2 * which, 2); }
Expr box_of(Expr first, Expr second) { return concat({first, second}, first.rank() - 1); }

/// With the lower corner first, and `extra` added to the other.
Expr ordered(Expr boxes, double extra = 0) {
  return box_of(minimum(half_of(boxes, 0), half_of(boxes, 1)),
                maximum(half_of(boxes, 0), half_of(boxes, 1)) + extra);
}

/// Fails, showing both shapes, unless `x` fits `shape`.
Expr fitted(Expr x, const Dims& shape, const char* what) {
  bool fits = x.rank() == std::ssize(shape);
  for (int axis = 0; fits && axis < x.rank(); ++axis) {
    fits = !x.dim(axis).is_constant() || !shape[axis].is_constant() || x.dim(axis) == shape[axis];
  }
  CONROD_CHECK(fits, "the {} have the shape {}, but the plugin's settings need {}{}", what,
               x.shape(), shape, kNoSurgery);
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.builder->require(
        x.dim(axis), Relation::Equal, shape[axis],
        fmt::format("axis {} of the {} has size {{}}, not {{}}{}", axis, what, kNoSurgery));
  }
  return reshape(x, shape);
}

/// The scores, as [B, N, classes].
Expr class_scores(Call& call, const std::optional<Dim>& classes) {
  Expr scores = call.input(1);
  if (scores.rank() == 4 && scores.dim(3) == 1) scores = squeeze(scores, 3);
  const Dim last = scores.rank() > 0 ? scores.dim(-1) : 1;
  return fitted(scores, joined(dims_of(call.input(0), 0, 2), {classes.value_or(last)}), "scores");
}

template <bool kDynamic>
Exprs batched_nms(Call& call) {
  const bool in_pixels = !call.flag("isNormalized", true);
  CONROD_EXPECT(!in_pixels || call.flag("caffeSemantics", true),
                "caffeSemantics=0 is not supported for boxes in pixels{}", kNoSurgery);
  const Dim classes = call.positive("numClasses");
  const Expr scores = move_axis(class_scores(call, classes), 2, 1);
  const Dim& batch = scores.dim(0);
  const Dim& boxes_each = scores.dim(2);
  const Expr given = fitted(
      call.input(0), {batch, boxes_each, call.flag("shareLocation") ? 1 : classes, 4}, "boxes");
  const Expr boxes = broadcast_to(move_axis(given, 2, 1), {batch, classes, boxes_each, 4});

  const Expr labels = positions(scores, 1);
  const Expr eligible = greater(scores, call.real("scoreThreshold")) &
                        ~equal(labels, labels.like(Dim(call.integer("backgroundLabelId"))));
  const int64_t most = call.positive("topK");
  const Dim each = min(most, boxes_each);
  const Ranked ranked = best(merge_axes(scores, 0, 2), merge_axes(eligible, 0, 2), each);
  const Expr candidates = boxes_at(merge_axes(boxes, 0, 2), ranked.sources);
  const Expr kept = survivors(ordered(candidates, in_pixels ? 1 : 0),
                              unsqueeze(ranked.is_real(), 1), most, call.real("iouThreshold"));

  const Dims merged = {batch, classes * each};
  const Ranked found =
      best(reshape(ranked.scores, merged), reshape(kept, merged), call.positive("keepTopK"));
  const Expr real = found.is_real();
  Expr corners = boxes_at(reshape(candidates, joined(merged, {4})), found.sources);
  if (call.flag("clipBoxes", true)) corners = clamp(corners, 0, 1);
  return {kDynamic ? count_of(real) : flatten(count_of(real)),
          where(unsqueeze(real, 2), corners, 0), where(real, found.scores, 0),
          where(real, cast(found.sources / found.sources.like(each), scores.dtype()), -1)};
}

struct Efficient {
  int64_t most;
  bool centred;
  bool logits = false;
  bool across_classes = false;
  int64_t background = -1;
};

struct Detections {
  Ranked ranked;
  Expr boxes;
  Expr box_numbers;
  Expr classes;
};

/// `anchors` may be null.
Expr corners_of(Expr boxes, Expr anchors, bool centred) {
  if (!centred) return anchors ? ordered(boxes) + ordered(anchors) : boxes;
  Expr centre = half_of(boxes, 0);
  Expr extent = half_of(boxes, 1);
  if (anchors) {
    centre = centre * half_of(anchors, 1) + half_of(anchors, 0);
    extent = map(Fn::Exp, extent) * half_of(anchors, 1);
  }
  return box_of(centre - extent * 0.5, centre + extent * 0.5);
}

Detections detect(Call& call, const Efficient& settings) {
  constexpr int64_t kMostCandidates = 5000;
  const Expr scores = class_scores(call, std::nullopt);
  const Expr classes = size(call.builder(), scores.dim(2));
  const Expr given = call.input(0).rank() == 3 ? unsqueeze(call.input(0), 2) : call.input(0);
  const Dim& locations = given.dim(2);
  const Dim expected = locations == 1 || !locations.is_constant() ? locations : scores.dim(2);
  const Expr boxes =
      corners_of(fitted(given, joined(dims_of(scores, 0, 2), {expected, 4}), "boxes"),
                 call.has(2) ? unsqueeze(call.input(2), 2) : Expr(), settings.centred);

  double least = call.real("score_threshold", 0.5);
  if (settings.logits) least = least > 0 ? std::log(least / (1 - least)) : -32768;
  const Expr eligible = at_least(scores, least) &
                        ~equal(positions(scores, 2), classes.like(Dim(settings.background)));
  const Ranked ranked = best(merge_axes(scores, 1, 3), merge_axes(eligible, 1, 3),
                             min(kMostCandidates, scores.dim(1) * scores.dim(2)));
  const Expr per_pair = broadcast_to(boxes, joined(scores.shape(), {4}));
  const Expr candidates = locations == 1 ? boxes_at(squeeze(boxes, 2), ranked.sources / classes)
                                         : boxes_at(merge_axes(per_pair, 1, 3), ranked.sources);
  Expr members = unsqueeze(ranked.is_real(), 1);
  if (!settings.across_classes) {
    members = members &
              equal(unsqueeze(ranked.sources % classes, 1), iota(call.builder(), scores.dim(2), 1));
  }
  // This plugin also drops a box whose overlap equals the threshold.
  const float overlap = std::nextafter(call.real("iou_threshold", 0.5), 0.0F);
  const Ranked found =
      best(ranked.scores, survivors(ordered(candidates), members, settings.most, overlap),
           settings.most);
  const Expr pairs = gather_elements(ranked.sources, 1, found.sources);
  return {found, boxes_at(candidates, found.sources), pairs / classes, pairs % classes};
}

Exprs efficient_nms(Call& call) {
  const Efficient settings{call.positive("max_output_boxes", 100), call.flag("box_coding"),
                           call.flag("score_activation"), call.flag("class_agnostic"),
                           call.integer("background_class", -1)};
  const Detections found = detect(call, settings);
  const Expr real = found.ranked.is_real();
  const Expr scores = settings.logits ? map(Fn::Sigmoid, found.ranked.scores) : found.ranked.scores;
  return {count_of(real), where(unsqueeze(real, 2), found.boxes, 0), where(real, scores, 0),
          cast(where(real, found.classes, 0), DType::Int32)};
}

Exprs efficient_nms_onnx(Call& call) {
  const Detections found =
      detect(call, {call.positive("max_output_boxes_per_class"), call.flag("center_point_box")});
  const Expr images = broadcast_to(positions(found.classes, 0), found.classes.shape());
  const Expr rows = stack({flatten(images), flatten(found.classes), flatten(found.box_numbers)}, 1);
  // The real rows go first, and the last of them fills the rest.
  const Expr real = unsqueeze(flatten(found.ranked.is_real()), 0);
  const Expr order = flatten(best(widen(real), real, real.dim(1)).sources);
  const Expr count = cast(reshape(count_of(real), {}), DType::Int64);
  const Expr places = gather(order, 0, clamp(count - 1, 0, positions(order, 0)));
  return {cast(where(greater(count, 0), gather(rows, 0, places), -1), DType::Int32)};
}

Exprs deformable_attention(Call& call) {
  const Expr values = call.input(0);
  const Expr weights = call.input(4);
  expect_rank(values, 4, "the values");
  expect_rank(weights, 5, "the weights");
  const Dims shape = transpose(weights, {0, 2, 1, 3, 4}).shape();
  const Dim images = shape[0] * shape[1];
  const Dims points(shape.begin() + 2, shape.end());
  const auto per_point = [&](Expr x) {
    return reshape(move_axis(x, 2, 1), {images, 1, product(points)});
  };
  const auto per_level = [&](Expr x) {
    return flatten(broadcast_to(along(cast(x, DType::Int64), 0, 2), points));
  };
  std::vector<SampledAxis> axes;
  for (const int axis : {0, 1}) {
    const Expr extent = per_level(pick(call.input(1), 1, axis));
    axes.push_back(
        {widen(per_point(pick(call.input(3), 5, 1 - axis))) * widen(extent) - 0.5, extent});
  }
  const Expr maps = merge_axes(transpose(values, {0, 2, 3, 1}), 0, 2);
  const Expr terms = sample(maps, axes, Filter::Linear, Beyond::Zeros, per_level(call.input(2))) *
                     per_point(weights);
  const Expr sums = reduce(Reduction::Sum, replace_axes(terms, 2, 3, points), {3, 4});
  return {move_axis(reshape(sums, {shape[0], shape[1], values.dim(3), shape[2]}), 3, 1)};
}

Exprs modulated_deform_conv(Call& call) {
  const auto pair = [&](const char* name) {
    const Shape values = call.integers(name);
    // The plugin reads these as width then height, and its exporters write them the other way.
    CONROD_EXPECT(!values.empty() && values.front() == values.back(),
                  "the attribute '{}' must hold two equal numbers\n  export the node as DeformConv",
                  name);
    return Shape(2, values[0]);
  };
  const Dims pads = ir::to_dims(pair("padding"));
  const ir::Window window{kernel_size(call, call.input(3)), pair("stride"), pair("dilation"), pads,
                          pads};
  const Expr y = deformed_conv(call.input(0), call.input(3), call.input(1), call.input(2),
                               {window, call.positive("group")}, call.positive("deformable_group"));
  return {scale_and_shift(y, {}, along(call.optional(4), 1, 4))};
}

Exprs instance_norm_plugin(Call& call) {
  const auto vector = [&](const char* name) {
    const std::vector<float> values = call.reals(name);
    return constant(call.builder(), Tensor::of({std::ssize(values)}, values));
  };
  const Expr y =
      instance_norm(call.input(0), vector("scales"), vector("bias"), call.real("epsilon", 0));
  return {call.integer("relu", 0) > 0 ? leaky_relu(y, call.real("alpha", 0)) : y};
}

constexpr std::string_view kCaffeOnly = "Boxes in pixels need caffeSemantics=1";

}  // namespace

Operators plugin_operators() {
  return {
      {"*::BatchedNMSDynamic_TRT", batched_nms<true>, kCaffeOnly},
      {"*::BatchedNMS_TRT", batched_nms<false>, kCaffeOnly},
      {"*::EfficientNMS_ONNX_TRT", efficient_nms_onnx},
      {"*::EfficientNMS_TRT", efficient_nms},
      {"*::InstanceNormalization_TRT", instance_norm_plugin},
      {"*::ModulatedDeformConv2d", modulated_deform_conv, "With equal settings for both axes"},
      {"*::MultiscaleDeformableAttnPlugin_TRT", deformable_attention},
  };
}

}  // namespace conrod::lower
