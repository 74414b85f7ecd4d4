// Resize, one axis at a time. Coordinates are Float32, so that ties fall as in other engines,
// unless they weigh elements that Float32 cannot hold.
#include <cmath>

#include "lower/operators/sampling.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

enum class Mapping : uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PyTorchHalfPixel,
  AlignCorners,
  Asymmetric,
  HalfPixelForNearest,
  Crop,
};

/// `Legacy` rounds down when enlarging and up when shrinking.
enum class Rounding : uint8_t { PreferFloor, PreferCeil, Floor, Ceil, Legacy };

struct Method {
  Filter filter;
  Mapping mapping;
  Rounding rounding;
  bool antialias;
  bool exclude_outside;
  float cubic_a;
  float outside_value;
  /// The type of coordinates and weights.
  DType real;
};

struct Stretch {
  int axis;
  Dim from;
  Dim to;
  /// Scalars. The last two bound the crop, as shares of the axis.
  Expr scale;
  Expr start;
  Expr end;
  /// The scale, where it is known.
  std::optional<double> factor;
};

Method read_method(const Call& call, DType dtype) {
  const bool is_wide = dtype != DType::Float32 && bits_of(dtype) >= 32;
  const bool legacy = call.opset() < 11 || call.node_type() == "Upsample";
  const int mode = call.choice("mode", {"nearest", "linear", "cubic", "bilinear"});
  const int mapping =
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const int rounding =
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  return {mode == 0   ? Filter::Nearest
          : mode == 2 ? Filter::Cubic
                      : Filter::Linear,
          legacy ? Mapping::Asymmetric : static_cast<Mapping>(mapping),
          legacy ? Rounding::Legacy : static_cast<Rounding>(rounding),
          call.flag("antialias"),
          call.flag("exclude_outside"),
          call.real("cubic_coeff_a", -0.75),
          call.real("extrapolation_value", 0),
          is_wide && mode != 0 ? DType::Float64 : DType::Float32};
}

/// An element of a vector. Looking through Concat keeps the constants that exporters join with
/// computed values.
Expr element(Expr vector, int64_t at, DType real) {
  while (vector.from<op::Concat>() != nullptr) {
    const ir::Values& parts = vector.node->inputs;
    auto part = parts.begin();
    for (; part != parts.end() && at >= part->dim(0).value(); ++part) at -= part->dim(0).value();
    CONROD_CHECK(part != parts.end(), "a list is too short");
    vector = {*vector.builder, *part};
  }
  return cast(pick(vector, 0, at), real);
}

Dim read_length(Expr length) {
  return length.builder->read_sizes(cast(length, DType::Int64), kSizeBounds)[0];
}

/// A bad scale travels as the length -1, so that one number is read back and not two.
Dim scaled_length(const Dim& from, Expr scale) {
  const Expr scaled = cast(scale.like(from) * scale, DType::Int64);
  const Dim length =
      scale.builder->read_sizes(where(greater(scale, 0), scaled, -1), {-1, ir::kMaxSize})[0];
  scale.builder->require(0, Relation::AtMost, length, "a scale is 0, negative or NaN");
  return max(length, 0);
}

void scale_by(Stretch& stretch, Expr scale, DType real) {
  stretch.scale = cast(scale, real);
  if (scale.constant() != nullptr) stretch.factor = *scale.constant()->data<float>();
  constexpr int64_t kSteps = 1024;
  const double steps = stretch.factor.value_or(0.1) * kSteps;
  CONROD_CHECK(steps > 0 && steps < INT32_MAX, "a scale is {}", steps / kSteps);
  stretch.to = steps == std::floor(steps) ? stretch.from * static_cast<int64_t>(steps) / kSteps
                                          : scaled_length(stretch.from, scale);
}

void size_to(Stretch& stretch, ir::Builder& builder, const Dim& to, DType real) {
  stretch.to = to;
  stretch.scale = cast(size(builder, to), real) / cast(size(builder, stretch.from), real);
  const Dim ratio = to / stretch.from;
  if (to == stretch.from) stretch.factor = 1;
  const bool is_factor = ratio.is_constant() && ratio != 0 && ratio.value() <= ir::kMaxSize;
  if (is_factor && ratio * stretch.from == to) stretch.factor = ratio.value();
}

void keep_aspect_ratio(std::vector<Stretch>& stretches, Fn choice) {
  Expr scale = stretches.front().scale;
  for (const Stretch& stretch : stretches) scale = map(choice, scale, stretch.scale);
  for (Stretch& stretch : stretches) {
    stretch = {stretch.axis, stretch.from, read_length(scale * scale.like(stretch.from) + 0.5),
               scale};
  }
}

bool is_given(Call& call, int i) { return call.has(i) && call.known(call.input(i).count()) > 0; }

Expr list(Call& call, Expr values, size_t count, const char* what) {
  call.builder().require(values.count(), Relation::Equal, static_cast<int64_t>(count),
                         fmt::format("it has {{}} {} where {{}} are needed", what));
  return flatten(values);
}

Expr given_scales(Call& call) {
  if (call.has("scales")) {
    const std::vector<float> scales = call.reals("scales");
    return constant(call.builder(), Tensor::of({std::ssize(scales)}, scales));
  }
  const int input = call.input_count() == 2 ? 1 : 2;
  CONROD_CHECK(is_given(call, input), "it has neither scales nor sizes");
  return call.input(input);
}

std::vector<Stretch> read_stretches(Call& call, Expr x, const Method& method) {
  std::vector<Stretch> stretches;
  for (const int axis :
       call.has("axes") ? checked_axes(call.integers("axes"), x.rank()) : axis_range(0, x.rank())) {
    stretches.push_back({axis, x.dim(axis)});
  }
  const auto count = std::ssize(stretches);
  if (is_given(call, 3)) {
    const Dims sizes = call.sizes(3, kSizeBounds);
    CONROD_CHECK(std::ssize(sizes) == count, "it has {} sizes for {} axes", sizes.size(), count);
    for (int i = 0; i < count; ++i) size_to(stretches[i], call.builder(), sizes[i], method.real);
    const int policy =
        call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy != 0) keep_aspect_ratio(stretches, policy == 1 ? Fn::Min : Fn::Max);
  } else {
    const Expr scales = list(call, given_scales(call), count, "scales");
    for (int i = 0; i < count; ++i) {
      scale_by(stretches[i], element(scales, i, DType::Float32), method.real);
    }
  }
  for (int i = 0; i < count && method.mapping == Mapping::Crop && is_given(call, 1); ++i) {
    const Expr bounds = list(call, call.input(1), 2 * count, "bounds");
    stretches[i].start = element(bounds, i, method.real);
    stretches[i].end = element(bounds, count + i, method.real);
  }
  return stretches;
}

/// Where in the input each element of the output lies.
Expr coordinates(const Stretch& stretch, Mapping mapping) {
  const Expr scale = stretch.scale;
  const Expr steps = cast(iota(*scale.builder, stretch.to), scale.dtype());
  const Expr from = scale.like(stretch.from);
  const Expr to = scale.like(stretch.to);
  const Expr centres = (steps + 0.5) / scale;
  switch (mapping) {
    case Mapping::HalfPixel: return centres - 0.5;
    case Mapping::HalfPixelSymmetric: return (from - to / scale) * 0.5 + centres - 0.5;
    case Mapping::PyTorchHalfPixel: return where(greater(to, 1), centres - 0.5, 0);
    case Mapping::AlignCorners: return steps * (from - 1) / maximum(to - 1, 1);
    case Mapping::Asymmetric: return steps / scale;
    // This alone would shift an axis that keeps its size, such as the channels.
    case Mapping::HalfPixelForNearest: return where(equal(scale, 1), steps, centres);
    case Mapping::Crop: break;
  }
  const Expr start = stretch.start ? stretch.start : scale.like(0);
  const Expr end = stretch.end ? stretch.end : scale.like(1);
  const Expr spread = start * (from - 1) + steps * (end - start) * (from - 1) / (to - 1);
  return where(greater(to, 1), spread, (start + end) * 0.5 * (from - 1));
}

Expr nearest(Expr at, Expr scale, Rounding rounding) {
  switch (rounding) {
    case Rounding::PreferFloor: return map(Fn::Ceil, at - 0.5);
    case Rounding::PreferCeil: return map(Fn::Floor, at + 0.5);
    case Rounding::Floor: return map(Fn::Floor, at);
    case Rounding::Ceil: return map(Fn::Ceil, at);
    case Rounding::Legacy: break;
  }
  return where(less(scale, 1), map(Fn::Ceil, at), map(Fn::Floor, at));
}

/// Whether the stretch only repeats each element.
bool only_repeats(const Stretch& stretch, const Method& method) {
  if (!stretch.factor || *stretch.factor != std::floor(*stretch.factor) || stretch.start)
    return false;
  if (stretch.factor == 1) return true;
  if (method.filter != Filter::Nearest) return false;
  const bool floors = method.rounding == Rounding::Floor || method.rounding == Rounding::Legacy;
  if (method.mapping <= Mapping::PyTorchHalfPixel) return method.rounding <= Rounding::PreferCeil;
  return floors &&
         (method.mapping == Mapping::Asymmetric || method.mapping == Mapping::HalfPixelForNearest);
}

Expr index_of(Expr place, const Stretch& stretch) {
  return clamp(cast(place, DType::Int64), 0, size(*place.builder, stretch.from - 1));
}

Expr inside_only(const Tap& tap, const Stretch& stretch) {
  return where(at_least(tap.place, 0) & less(tap.place, tap.place.like(stretch.from)), tap.weight,
               0);
}

Expr blend(Expr x, Expr at, const Stretch& stretch, const Method& method) {
  std::vector<Tap> taps = taps_at(at, method.filter, method.cubic_a);
  if (method.exclude_outside) {
    Expr total = at.like(0);
    for (Tap& tap : taps) total = total + (tap.weight = inside_only(tap, stretch));
    for (Tap& tap : taps) tap.weight = tap.weight / where(equal(total, 0), at.like(1), total);
  }
  Expr y;
  for (const Tap& tap : taps) {
    const Expr part = cast(gather(x, stretch.axis, index_of(tap.place, stretch)), method.real);
    y = scale_and_shift(part, along(tap.weight, stretch.axis, x.rank()), y);
  }
  return y;
}

/// The filter widens as the axis shrinks, so its taps are an axis of their own.
Expr blend_smoothly(Expr x, Expr at, const Stretch& stretch, const Method& method) {
  const Expr scale = minimum(stretch.scale, 1);
  const Expr reach = map(Fn::Ceil, scale.like(method.filter == Filter::Cubic ? 2 : 1) / scale);
  const Expr steps = cast(iota(*x.builder, read_length(reach * 2)), method.real) + 1 - reach;
  Tap tap = {unsqueeze(map(Fn::Floor, at), 1) + steps};
  const Expr distance = (tap.place - unsqueeze(at, 1)) * scale;
  tap.weight = method.filter == Filter::Cubic ? cubic_weight(distance, method.cubic_a)
                                              : maximum(-map(Fn::Abs, distance) + 1, 0);
  if (method.exclude_outside) tap.weight = inside_only(tap, stretch);
  const Expr weights = tap.weight / reduce(Reduction::Sum, tap.weight, {1});
  const Expr parts = cast(gather(x, stretch.axis, index_of(tap.place, stretch)), method.real);
  const Dims ones(x.rank() - stretch.axis - 1, 1);
  const Expr terms = scale_and_shift(parts, replace_axes(weights, 2, 2, ones), {});
  return squeeze(reduce(Reduction::Sum, terms, {stretch.axis + 1}), stretch.axis + 1);
}

Exprs resize(Call& call) {
  Expr x = call.input(0);
  const DType dtype = x.dtype();
  const Method method = read_method(call, dtype);
  Dims repeats(x.rank(), 1);
  Expr outside;
  for (const Stretch& stretch : read_stretches(call, x, method)) {
    if (only_repeats(stretch, method)) {
      repeats[stretch.axis] = static_cast<int64_t>(*stretch.factor);
      continue;
    }
    const Expr at = coordinates(stretch, method.mapping);
    if (method.filter == Filter::Nearest) {
      x = gather(x, stretch.axis, index_of(nearest(at, stretch.scale, method.rounding), stretch));
    } else {
      x = (method.antialias ? blend_smoothly : blend)(x, at, stretch, method);
    }
    if (!stretch.start) continue;
    const Expr off = less(at, 0) | greater(at, at.like(stretch.from - 1));
    const Expr here = along(off, stretch.axis, x.rank());
    outside = outside ? outside | here : here;
  }
  if (outside) x = where(outside, x.like(method.outside_value), x);
  if (is_integer(dtype) && x.dtype() != dtype) x = map(Fn::Round, x);
  return {repeat_elements(cast(x, dtype), repeats)};
}

}  // namespace

Operators resize_operators() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace conrod::lower
