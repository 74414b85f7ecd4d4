#include "tools/preprocess/settle.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "tools/preprocess/geometry.h"

namespace conrod::tools {
namespace {

using Fit = Recipe::Fit;

constexpr int64_t kOpen = -1;

Shape sizes_of(const onnx::Type& type) {
  Shape sizes;
  for (const onnx::Dimension& dim : *type.shape) sizes.push_back(dim.size.value_or(kOpen));
  return sizes;
}

/// Gives the sizes in the order of the layout's letters.
Shape settle_layout(Recipe& recipe, const onnx::Type& input) {
  Shape sizes = sizes_of(input);
  if (recipe.layout.empty()) recipe.layout = guess_layout(sizes);
  if (recipe.layout.empty() && sizes.size() == 3) recipe.layout = "nhw";
  CONROD_CHECK(!recipe.layout.empty(),
               "its shape does not tell which axis is which\n  add layout=, as in layout=ncthw");
  if (sizes.size() == 4 && (recipe.layout == "ncthw" || recipe.layout == "ntchw")) {
    // The frames of a clip lie side by side, as channels.
    const int64_t channels = channel_count(recipe.channels.value_or(Colour::Rgb));
    CONROD_CHECK(sizes[1] == kOpen ? recipe.clip.has_value() : sizes[1] % channels == 0,
                 "its second axis does not tell how many frames it holds\n"
                 "  add clip= or channels=");
    sizes[1] = sizes[1] == kOpen ? kOpen : sizes[1] / channels;
    sizes.insert(sizes.begin() + static_cast<int64_t>(recipe.layout.find('c')), channels);
  }
  CONROD_CHECK(sizes.size() == recipe.layout.size(),
               "it has {} axes, and the layout {} has {}\n  correct it with layout=", sizes.size(),
               recipe.layout, recipe.layout.size());
  return sizes;
}

void settle_colour(Recipe& recipe, int64_t channels) {
  if (!recipe.channels) recipe.channels = channels == 1 ? Colour::Grey : Colour::Rgb;
  const int64_t count = channel_count(*recipe.channels);
  CONROD_CHECK(channels == kOpen || channels == count,
               "as {} it has {} channel(s), and the preprocessing gives {}\n"
               "  correct layout= or channels=",
               recipe.layout, channels, count);
  if (!recipe.source) recipe.source = count == 1 ? Colour::Grey : Colour::Rgb;
  for (const auto* numbers : {&recipe.scale, &recipe.mean, &recipe.deviation}) {
    CONROD_CHECK(numbers->size() <= 1 || std::ssize(*numbers) == count,
                 "it has {} channel(s), and there are {} numbers in {}\n"
                 "  give one number, or one for each channel",
                 count, numbers->size(), join(*numbers, ","));
  }
}

void check_numbers(const Recipe& recipe, DType dtype) {
  const auto is_fraction = [](double x) { return x > 0 && x < 1; };
  CONROD_CHECK(!recipe.scale.empty() || (std::ranges::none_of(recipe.mean, is_fraction) &&
                                         std::ranges::none_of(recipe.deviation, is_fraction)),
               "mean and std look meant for pixels from 0 to 1, and pixels go up to 255\n"
               "  add scale=1/255, or scale=1 to keep them as they are");
  for (int64_t c = 0; c < channel_count(*recipe.channels); ++c) {
    const double gain = recipe.gain(c);
    const double bias = recipe.bias(c);
    CONROD_CHECK(std::isnormal(static_cast<float>(gain)) && std::isfinite(static_cast<float>(bias)),
                 "scale or std is 0, or too extreme for float32");
    constexpr double kFarBeyondWhite = 4 * 255;
    CONROD_CHECK(std::abs(bias / gain) <= kFarBeyondWhite,
                 "mean is far beyond the scaled pixels, and it is taken off after the scale\n"
                 "  scale the mean and std too, or leave the scale out");
    const double low = dtype == DType::Int8 ? -128 : is_unsigned(dtype) ? 0 : -255;
    const double high = size_of(dtype) == 1 ? low : 0;
    CONROD_CHECK(
        is_float(dtype) || (gain == 1 && bias == std::floor(bias) && bias >= low && bias <= high),
        "{} cannot hold the scaled pixels\n  leave out scale, mean and std: "
        "such a model does that work itself",
        dtype);
  }
}

void settle_geometry(Recipe& recipe, const Size& wanted) {
  const bool is_fixed = wanted.height != kOpen && wanted.width != kOpen;
  if (!recipe.fit) recipe.fit = is_fixed && !recipe.crop ? Fit::Stretch : Fit::None;
  CONROD_CHECK(!recipe.longest || recipe.fit == Fit::ShorterSide,
               "longest= limits a resize of the shorter side\n  add one, as in resize=800");
  if (recipe.fit != Fit::None && !recipe.size) {
    CONROD_CHECK(is_fixed, "the model leaves its size open\n  give one, as in {}=480x640",
                 recipe.fit == Fit::Letterbox ? "letterbox" : "resize");
    recipe.size = wanted;
  }
  CONROD_CHECK(!recipe.crop || recipe.fit != Fit::Letterbox,
               "a letterbox is not cropped\n  leave out one of the two");
  const std::optional<Size> made =
      recipe.fit == Fit::Stretch && !recipe.crop ? recipe.size : window_of(recipe);
  if (!made) {
    CONROD_CHECK(recipe.fit == Fit::None || (wanted.height == kOpen && wanted.width == kOpen),
                 "its size is fixed, and resize={0} keeps each frame's proportions\n"
                 "  add crop=, or stretch as in resize={0}x{0}",
                 recipe.size->height);
    return;
  }
  CONROD_CHECK((wanted.height == kOpen || wanted.height == made->height) &&
                   (wanted.width == kOpen || wanted.width == made->width),
               "the preprocessing gives {}, which is not its height and width\n"
               "  correct {}=, which takes the height first",
               *made,
               recipe.crop                  ? "crop"
               : recipe.fit == Fit::Stretch ? "resize"
                                            : "letterbox");
}

void settle_clip(Recipe& recipe, int64_t frames) {
  if (!recipe.has_axis('t')) {
    CONROD_CHECK(!recipe.clip, "as {} it takes no clips\n  leave out clip=, or add layout=ncthw",
                 recipe.layout);
  } else if (frames != kOpen) {
    CONROD_CHECK(recipe.clip.value_or(frames) == frames,
                 "it takes clips of {} frames, and the preprocessing gives {}", frames,
                 *recipe.clip);
    recipe.clip = checked_count("a clip", static_cast<double>(frames));
  }
}

}  // namespace

std::string guess_layout(const Shape& shape) {
  using Layouts = std::vector<std::string>;
  const Layouts layouts = shape.size() == 3   ? Layouts{"chw", "hwc"}
                          : shape.size() == 4 ? Layouts{"nchw", "nhwc"}
                          : shape.size() == 5 ? Layouts{"ncthw", "ntchw", "nthwc"}
                                              : Layouts{};
  for (const int64_t channels : {3, 1}) {
    for (const std::string& layout : layouts) {
      // A first axis of 1 is more often a batch.
      if (shape[layout.find('c')] == channels && (channels == 3 || layout != "chw")) return layout;
    }
  }
  return shape.size() == 4 && shape[1] == kOpen ? "nchw" : "";
}

std::string guess_layout(const onnx::Type& type) {
  if (!type.shape || type.sequence || type.optional) return "";
  std::string layout = guess_layout(sizes_of(type));
  if (!layout.empty() || type.shape->size() != 5) return layout;
  // Exporters that leave every axis open still name them.
  const auto is_channels = [&](int axis) {
    return (*type.shape)[axis].name.find("channel") != std::string::npos;
  };
  return is_channels(1) ? "ncthw" : is_channels(2) ? "ntchw" : "";
}

Recipe settled(Recipe recipe, const onnx::Type& input) {
  const bool is_number = input.dtype && (is_float(*input.dtype) || is_integer(*input.dtype));
  CONROD_CHECK(
      is_number && bits_of(*input.dtype) >= 8 && input.shape && !input.sequence && !input.optional,
      "it is not a tensor of numbers with a known rank\n"
      "  declare its type and shape with conrod edit");
  if (recipe.layout.empty()) recipe.layout = guess_layout(input);
  const Shape sizes = settle_layout(recipe, input);
  const auto size = [&](char letter) {
    return recipe.has_axis(letter) ? sizes[recipe.layout.find(letter)] : 1;
  };
  settle_colour(recipe, size('c'));
  check_numbers(recipe, *input.dtype);
  settle_geometry(recipe, {size('h'), size('w')});
  settle_clip(recipe, size('t'));
  return recipe;
}

}  // namespace conrod::tools
