// A recipe as ONNX nodes.
//
// Resizing, cropping and padding are one gather and one weighted sum for each axis, over just the
// pixels that the model sees. ONNX's Resize would compute those that are cropped away too, and
// would hide the input's fixed size from the model.
#include "tools/preprocess/nodes.h"

#include <numbers>
#include <utility>

#include "base/arithmetic.h"
#include "tools/preprocess/geometry.h"
#include "tools/preprocess/terms.h"

namespace conrod::tools {
namespace {

using Filter = Recipe::Filter;
using Fit = Recipe::Fit;

/// Pillow's weights are multiples of 2^-22. Float32 sums bytes exactly, in any order, with
/// multiples of 2^-15, so the rest gets a sum of its own. Every device then rounds to the same grey
/// level.
constexpr double kFineSteps = 1 << 22;
constexpr double kCoarseSteps = 1 << 15;

Term real(const Term& x) { return cast(x, DType::Float64); }
Term rounded(const Term& x) { return floor(x + 0.5); }

/// Both are [taps, pixels].
struct Taps {
  Term places;
  Term weights;
};

Term cubic(const Term& x, double a) {
  const Term inner = (x * (a + 2) - (a + 3)) * x * x + 1;
  const Term outer = (((x - 5) * x + 8) * x - 4) * a;
  return where(x < 1, inner, where(x < 2, outer, like(x, 0)));
}

Term sinc(const Term& x) {
  const Term angle = max(x, like(x, 1e-9)) * std::numbers::pi;
  return operation("Sin", {angle}) / angle;
}

Term filter_weight(const Recipe& recipe, const Term& distance) {
  // With antialiasing the cubic is Pillow's, and without it OpenCV's.
  if (recipe.filter == Filter::Bicubic) return cubic(distance, recipe.antialias ? -0.5 : -0.75);
  if (recipe.filter == Filter::Bilinear)
    return max(like(distance, 1) - distance, like(distance, 0));
  return where(distance < 3, sinc(distance) * sinc(distance / 3), like(distance, 0));
}

/// `pixels` are positions in the resized frame.
Taps taps_for(const Recipe& recipe, const Span<Term>& span, const Term& pixels) {
  const bool by_area = recipe.filter == Filter::Area;
  const double radius = by_area                             ? 0.5
                        : recipe.filter == Filter::Bilinear ? 1
                        : recipe.filter == Filter::Bicubic  ? 2
                                                            : 3;
  const Term ratio = real(span.from) / real(span.scaled);
  const Term one = like(ratio, 1);
  const Term widening = recipe.antialias ? max(ratio, one) : one;
  const Term reach = by_area ? ratio * radius + 0.5 : widening * radius;
  const auto pixels_in = [&](const Term& length) {
    return (length + span.scaled - 1) / span.scaled;
  };
  const Term count = by_area            ? pixels_in(span.from) + 1
                     : recipe.antialias ? pixels_in(max(span.from, span.scaled) * (2 * radius))
                                        : like(span.from, 2 * radius);

  const Term centres = (real(pixels) + 0.5) * ratio;
  const Term places = rounded(centres - reach) + unsqueeze(real(range(count)), 1);
  const Term distance = operation("Abs", {places + 0.5 - centres});
  Term weights = by_area ? clamp(reach - distance, min(ratio, one))
                         : filter_weight(recipe, distance / widening);
  const Term inside = clamp(places, real(span.from) - 1);
  // Pillow leaves out what lies beyond the edge, and OpenCV repeats the edge.
  if (recipe.antialias) weights = where(equal(places, inside), weights, like(weights, 0));
  return {cast(inside, DType::Int64), weights / sum(weights, 0)};
}

/// Frames on their way, with a letter for each axis.
struct Frames {
  Term values;
  std::string axes;

  int64_t axis(char letter) const { return static_cast<int64_t>(axes.find(letter)); }

  void arrange(const std::string& order) {
    values = transpose(values, axes, order);
    axes = order;
  }

  /// `term`, so shaped that its last axis lies along that of `letter`.
  Term along(Term term, char letter) const {
    for (int64_t i = axis(letter) + 1; i < std::ssize(axes); ++i) term = unsqueeze(term, -1);
    return term;
  }

  Term per_channel(const std::vector<float>& numbers) const {
    return along(constant(values, Tensor::of({std::ssize(numbers)}, numbers)), 'c');
  }
};

/// Floats hold them, since the CPU's vector kernels write no bytes.
Term as_levels(const Term& x) { return x.dtype == DType::UInt8 ? x : clamp(x, like(x, 255)); }

void resample(Frames& frames, char letter, const Recipe& recipe, const Span<Term>& span) {
  const Term pixels = clamp(range(span.to) + span.offset, span.scaled - 1);
  if (recipe.fit == Fit::None || recipe.filter >= Filter::Nearest) {
    const Term doubled = pixels * 2 + (recipe.filter == Filter::Nearest ? 0 : 1);
    frames.values =
        gather(frames.values, frames.axis(letter), doubled * span.from / (span.scaled * 2));
    return;
  }
  const auto [places, weights] = taps_for(recipe, span, pixels);
  const Term taken = gather(frames.values, frames.axis(letter), places);
  const auto weighted_sum = [&](const Term& factors) {
    const Term each = frames.along(cast(factors, DType::Float32), letter);
    return sum(cast(taken, DType::Float32) * each, frames.axis(letter));
  };
  const Term coarse = rounded(weights * kCoarseSteps);
  Term total = weighted_sum(coarse);
  if (recipe.antialias || recipe.filter == Filter::Area) {
    const Term size = rounded(operation("Abs", {weights}) * kFineSteps);
    const Term fine = operation("Sign", {weights}) * size * (kCoarseSteps / kFineSteps);
    total = total + floor(weighted_sum(fine - coarse));
  }
  frames.values = rounded(total / kCoarseSteps);
}

bool may_pad(const Recipe& recipe) {
  if (!recipe.crop) return recipe.fit == Fit::Letterbox;
  const bool covers = recipe.fit == Fit::Stretch || recipe.fit == Fit::ShorterSide;
  return !covers || recipe.longest || recipe.crop->height > recipe.size->height ||
         recipe.crop->width > recipe.size->width;
}

void pad(Frames& frames, char letter, const Recipe& recipe, const Span<Term>& span) {
  const Term pixels = range(span.to) + span.offset;
  const Term inside = frames.along(equal(pixels, clamp(pixels, span.scaled - 1)), letter);
  frames.values = where(inside, frames.values, like(frames.values, recipe.pad));
}

void fit(Frames& frames, const Recipe& recipe) {
  if (recipe.fit == Fit::None && !recipe.crop) return;
  Term shape = operation("Shape", {frames.values});
  shape.dtype = DType::Int64;
  const auto side = [&](char letter) {
    return max(gather(shape, 0, like(shape, frames.axis(letter))), like(shape, 1));
  };
  const std::array sides = {side('h'), side('w')};
  const Span<Term> rows = span_of(recipe, sides, 0);
  const Span<Term> columns = span_of(recipe, sides, 1);
  // Each pass gets the axes in an order in which it takes long rows.
  const std::string lead = frames.axes.substr(0, frames.axis('h'));
  if (!recipe.antialias) resample(frames, 'h', recipe, rows);
  frames.arrange(lead + "wch");
  resample(frames, 'w', recipe, columns);
  if (recipe.antialias) {
    // torchvision resizes the height last, and has bytes between its passes.
    frames.values = as_levels(frames.values);
    frames.arrange(lead + "chw");
    resample(frames, 'h', recipe, rows);
  }
  frames.values = cast(as_levels(frames.values), DType::Float32);
  if (!may_pad(recipe)) return;
  pad(frames, 'h', recipe, rows);
  pad(frames, 'w', recipe, columns);
}

/// A resize needs several times its input's memory, so a long clip goes through it in parts.
void fit_in_parts(Frames& frames, const Recipe& recipe) {
  constexpr int64_t kFewestFrames = 8;
  constexpr int64_t kMostParts = 16;
  const int64_t count = recipe.clip.value_or(1);
  const int64_t each = std::max(kFewestFrames, ceil_div(count, kMostParts));
  if (count <= each || recipe.fit == Fit::None) return fit(frames, recipe);
  const Frames whole = frames;
  const Term& x = whole.values;
  std::vector<Term> parts;
  // The first part is shorter, since a pass would run parts that are all alike as one.
  for (int64_t start = 0, end = each / 2; start < count; start = std::exchange(end, end + each)) {
    frames = whole;
    frames.values = operation(
        "Slice", {x, integers(x, {start}), integers(x, {end}), integers(x, {whole.axis('t')})});
    fit(frames, recipe);
    parts.push_back(frames.values);
  }
  frames.values = operation("Concat", parts, {{"axis", {frames.axis('t')}}});
}

void make_grey(Frames& frames, Colour source) {
  std::vector<float> shares;
  for (const int32_t share : kLuma) shares.push_back(static_cast<float>(share) / kLumaTotal);
  if (source == Colour::Bgr) std::ranges::reverse(shares);
  const Term parts = cast(frames.values, DType::Float32) * frames.per_channel(shares);
  frames.values = unsqueeze(rounded(sum(parts, -1)), -1);
}

void normalise(Frames& frames, const Recipe& recipe) {
  std::vector<float> gains;
  std::vector<float> biases;
  for (int64_t c = 0; c < channel_count(*recipe.channels); ++c) {
    gains.push_back(static_cast<float>(recipe.gain(c)));
    biases.push_back(static_cast<float>(recipe.bias(c)));
  }
  if (std::ranges::count(gains, 1) != std::ssize(gains)) {
    frames.values = cast(frames.values, DType::Float32) * frames.per_channel(gains);
  }
  if (std::ranges::count(biases, 0) != std::ssize(biases)) {
    frames.values = cast(frames.values, DType::Float32) + frames.per_channel(biases);
  }
}

/// Joins the second and third axes, for a model that takes a clip's frames as channels.
Term folded(const Term& x, int64_t channels) {
  Term shape = operation("Shape", {x});
  shape.dtype = DType::Int64;
  const Term joined = operation("Concat",
                                {gather(shape, 0, integers(x, {0})), integers(x, {channels}),
                                 gather(shape, 0, integers(x, {3, 4}))},
                                {{"axis", {int64_t{0}}}});
  return operation("Reshape", {x, joined});
}

}  // namespace

std::string frame_axes(const Recipe& recipe) {
  return std::string(recipe.has_axis('n') ? "n" : "") + (recipe.has_axis('t') ? "thwc" : "hwc");
}

onnx::Function preprocessing_function(const Recipe& recipe, const onnx::Type& wanted) {
  onnx::Function function = {.inputs = {"frames"}};
  Frames frames = {{&function.nodes, "frames", DType::UInt8}, frame_axes(recipe)};
  const bool recolours = recipe.source != recipe.channels;
  if (recolours && recipe.channels == Colour::Grey) make_grey(frames, *recipe.source);
  fit_in_parts(frames, recipe);
  frames.arrange(recipe.has_axis('c') ? recipe.layout : recipe.layout + "c");
  if (recolours && recipe.channels != Colour::Grey) {
    const Shape order = recipe.source == Colour::Grey ? Shape{0, 0, 0} : Shape{2, 1, 0};
    frames.values = gather(frames.values, frames.axis('c'), integers(frames.values, order));
  }
  normalise(frames, recipe);
  Term result = cast(frames.values, *wanted.dtype);
  if (!recipe.has_axis('c')) result = operation("Squeeze", {result, integers(result, {-1})});
  if (wanted.shape->size() < recipe.layout.size()) {
    result = folded(result, *recipe.clip * channel_count(*recipe.channels));
  }
  function.outputs = {operation("Identity", {result}).name};
  return function;
}

}  // namespace conrod::tools
