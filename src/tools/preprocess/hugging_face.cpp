// Hugging Face's preprocessor_config.json, and timm's config.json.
#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/report.h"
#include "base/text.h"
#include "engine/json_depth.h"
#include "tools/preprocess/settings.h"

namespace conrod::tools {
namespace {

using Json = nlohmann::json;
using Fit = Recipe::Fit;
using Filter = Recipe::Filter;

constexpr std::string_view kHalves = R"("image_mean": 0.5, "image_std": 0.5)";
constexpr std::string_view kImageNet =
    R"("image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225])";
constexpr std::string_view kOpenAi = R"("image_mean": [0.48145466, 0.4578275, 0.40821073],
                                        "image_std": [0.26862954, 0.26130258, 0.27577711])";

/// A file holds only some of the settings. Its processor's class has the rest.
struct Family {
  std::string_view name;
  /// What a bare number for the size means.
  Fit fit;
  int size;
  int crop;
  int resample;
  std::string_view more;
};

constexpr std::array<Family, 17> kFamilies = {{
    {"ViT", Fit::Stretch, 224, 0, 2, kHalves},
    {"Beit", Fit::Stretch, 224, 0, 3, kHalves},
    {"Bit", Fit::ShorterSide, 224, 224, 3, kOpenAi},
    {"Blip", Fit::Stretch, 384, 0, 3, kOpenAi},
    {"CLIP", Fit::ShorterSide, 224, 224, 3, kOpenAi},
    {"ConvNext", Fit::ShorterSide, 384, 0, 3, kHalves},
    {"DeiT", Fit::Stretch, 256, 224, 3, kHalves},
    {"Detr", Fit::ShorterSide, 800, 0, 2, kImageNet},
    {"DINOv3ViT", Fit::Stretch, 224, 0, 2, kImageNet},
    {"Levit", Fit::ShorterSide, 224, 224, 3, kImageNet},
    {"MobileNetV1", Fit::ShorterSide, 256, 224, 2, kHalves},
    {"MobileNetV2", Fit::ShorterSide, 256, 224, 2, kHalves},
    {"MobileViT", Fit::ShorterSide, 224, 256, 3,
     R"("do_normalize": false, "do_flip_channel_order": true)"},
    {"RTDetr", Fit::Stretch, 640, 0, 2, R"("do_normalize": false)"},
    {"Segformer", Fit::Stretch, 512, 0, 2, kImageNet},
    {"Siglip", Fit::Stretch, 224, 0, 3, kHalves},
    {"VideoMAE", Fit::ShorterSide, 224, 224, 2, kHalves},
}};

/// These pad only to the largest picture of a batch, and the frames of a batch have one size.
constexpr std::array<std::string_view, 7> kBatchPadders = {
    "ConditionalDetr", "DeformableDetr", "Deta", "Detr", "GroundingDino", "RTDetr", "Yolos"};

/// Other switches are steps that Conrod lacks. These are done here, or do not touch the picture.
constexpr std::array<std::string_view, 10> kKnownSwitches = {
    "do_resize",       "do_center_crop",        "do_rescale",
    "do_normalize",    "do_flip_channel_order", "do_pad",
    "do_convert_rgb",  "do_reduce_labels",      "do_convert_annotations",
    "do_sample_frames"};

bool has(const Json& object, const char* key) {
  return object.is_object() && object.contains(key) && !object[key].is_null();
}

const Json& field(const Json& object, const char* key) {
  CONROD_CHECK(has(object, key), "it does not give {}\n  add it to the file", key);
  return object[key];
}

bool is_on(const Json& object, const char* key) {
  if (!has(object, key)) return false;
  CONROD_CHECK(object[key].is_boolean(), "{} must be true or false", key);
  return object[key].get<bool>();
}

std::vector<double> numbers(const Json& object, const char* key) {
  const Json& value = field(object, key);
  std::vector<double> numbers;
  for (const Json& item : value) {
    CONROD_CHECK(item.is_number() && !value.is_object(), "{} must be numbers, not {}", key,
                 printable(value.dump()));
    numbers.push_back(item.get<double>());
  }
  CONROD_CHECK(!numbers.empty(), "{} is empty", key);
  return numbers;
}

int64_t count(const Json& object, const char* key, int64_t least = 1) {
  return checked_count(key, numbers(object, key).front(), least);
}

Size size_in(const Json& object, const char* key) {
  const Json& size = field(object, key);
  if (size.is_object()) return {count(size, "height"), count(size, "width")};
  const std::vector<double> sides = numbers(object, key);
  return {checked_count(key, sides[sides.size() > 2 ? 1 : 0]), checked_count(key, sides.back())};
}

int64_t before_crop(int64_t side, const Json& config) {
  const double share = has(config, "crop_pct") ? numbers(config, "crop_pct").front() : 0.875;
  return checked_count("size / crop_pct", std::floor(static_cast<double>(side) / share));
}

std::string class_of(const Json& config) {
  for (const char* key :
       {"image_processor_type", "video_processor_type", "feature_extractor_type"}) {
    if (has(config, key) && config[key].is_string()) return config[key].get<std::string>();
  }
  return "";
}

std::string_view stem_of(std::string_view name) {
  for (const char* ending : {"ImageProcessor", "VideoProcessor", "FeatureExtractor"}) {
    name = name.substr(0, name.find(ending));
  }
  return name;
}

const Family* family_of(std::string_view name) {
  const auto* found = std::ranges::find(kFamilies, stem_of(name), &Family::name);
  return found != kFamilies.end() ? found : nullptr;
}

Json with_defaults(const Json& config, const Family* family) {
  Json all = {{"do_resize", true},
              {"do_rescale", true},
              {"rescale_factor", 1.0 / 255},
              {"do_normalize", true},
              {"resample", 2}};
  if (family != nullptr) {
    all.update({{"size", family->size},
                {"do_center_crop", family->crop > 0},
                {"crop_size", family->crop},
                {"resample", family->resample}});
    all.update(Json::parse(fmt::format("{{{}}}", family->more)));
    if (family->name == "Detr") all["max_size"] = 1333;
  }
  for (const auto& [key, value] : config.items()) {
    if (!value.is_null()) all[key] = value;
  }
  // MobileViT's first files have another name for it.
  if (has(config, "do_flip_channels") && !has(config, "do_flip_channel_order")) {
    CONROD_CHECK(is_on(config, "do_flip_channels") || !is_on(all, "do_flip_channel_order"),
                 "do_flip_channels is off, but transformers ignores that key and flips them\n"
                 "  say which is meant with do_flip_channel_order");
    all["do_flip_channel_order"] = config["do_flip_channels"];
  }
  all.erase("do_flip_channels");
  return all;
}

void read_resize(Recipe& recipe, const Json& config, const Family* family) {
  const Json& size = field(config, "size");
  recipe.fit = Fit::Stretch;
  if (has(size, "shortest_edge")) {
    recipe.fit = Fit::ShorterSide;
    recipe.size = size_in(size, "shortest_edge");
    if (has(size, "longest_edge")) recipe.longest = count(size, "longest_edge");
  } else if (has(size, "max_height") || has(size, "longest_edge")) {
    fail("its size {} is a limit, which Conrod cannot follow\n  give steps such as letterbox",
         printable(size.dump()));
  } else {
    recipe.size = size_in(config, "size");
  }
  if (size.is_number() && (family != nullptr ? family->fit == Fit::ShorterSide
                                             : has(config, "max_size") || recipe.crop)) {
    recipe.fit = Fit::ShorterSide;
    if (has(config, "max_size")) recipe.longest = count(config, "max_size");
  }
  if (family != nullptr && family->name == "Levit" && recipe.fit == Fit::ShorterSide) {
    const auto side = static_cast<int64_t>(256.0 / 224 * static_cast<double>(recipe.size->height));
    recipe.size = {side, side};
  }
  if (family != nullptr ? family->name == "ConvNext" : has(config, "crop_pct")) {
    constexpr int64_t kStretchedFrom = 384;
    const bool crops = recipe.size->height < kStretchedFrom;
    recipe.fit = crops ? Fit::ShorterSide : Fit::Stretch;
    if (!crops) return;
    recipe.crop = recipe.size;
    const int64_t side = before_crop(recipe.crop->height, config);
    recipe.size = {side, side};
  }
}

Filter read_filter(const Json& config) {
  // Pillow's numbers.
  constexpr std::array kFilters = {Filter::NearestExact, Filter::Lanczos, Filter::Bilinear,
                                   Filter::Bicubic};
  const int64_t number = count(config, "resample", 0);
  CONROD_CHECK(number < std::ssize(kFilters), "resample {} is a filter that Conrod lacks", number);
  return kFilters.at(number);
}

void refuse_unknown_steps(const Json& config) {
  for (const auto& [key, value] : config.items()) {
    const bool is_step = key.starts_with("do_") || key == "keep_aspect_ratio" ||
                         key == "rescale_offset" || key == "offset" || key == "include_top";
    const bool unknown = is_step && value == true && std::ranges::count(kKnownSwitches, key) == 0;
    const bool pads = key == "size_divisor" || key == "size_divisibility" ||
                      (key == "pad_size" && is_on(config, "do_pad"));
    CONROD_CHECK(!unknown && (!pads || value.is_null()),
                 "{} is a step that Conrod lacks\n  give the preprocessing as steps instead",
                 in_quotes(key));
  }
}

void refuse_padding(const Json& config, std::string_view stem) {
  CONROD_CHECK(
      stem != "Owlv2" || (has(config, "do_pad") && !is_on(config, "do_pad")),
      "Owlv2's 'do_pad' pads to a square before a Gaussian resize, which Conrod lacks\n"
      "  the nearest steps are letterbox align=corner pad=128 scale=1/255, with its mean and std");
  CONROD_CHECK(!is_on(config, "do_pad") || std::ranges::count(kBatchPadders, stem) > 0,
               "'do_pad' is a step that Conrod lacks for this processor\n"
               "  give the preprocessing as steps instead, such as letterbox");
}

Recipe from_transformers(const Json& given) {
  const std::string name = class_of(given);
  CONROD_CHECK(
      !given.contains("sampling_rate") &&
          (!name.empty() || has(given, "size") || has(given, "image_mean")),
      "it is not about pictures\n  give a preprocessor_config.json, or timm's config.json");
  const Family* family = family_of(name);
  const Json config = with_defaults(given, family);
  refuse_unknown_steps(config);
  refuse_padding(config, stem_of(name));

  Recipe recipe = {.fit = Fit::None, .filter = read_filter(config), .rounds_down = true};
  if (is_on(config, "do_center_crop")) recipe.crop = size_in(config, "crop_size");
  if (is_on(config, "do_resize")) read_resize(recipe, config, family);
  recipe.scale = is_on(config, "do_rescale") ? numbers(config, "rescale_factor") : std::vector{1.0};
  if (is_on(config, "do_normalize")) {
    recipe.mean = numbers(config, "image_mean");
    recipe.deviation = numbers(config, "image_std");
  }
  if (is_on(config, "do_flip_channel_order")) {
    recipe.channels = Colour::Bgr;
    std::ranges::reverse(recipe.mean);
    std::ranges::reverse(recipe.deviation);
  }
  if (family == nullptr) {
    note(fmt::format("{}, so its keys are read in the usual way:\n  {}",
                     name.empty() ? "the file names no processor"
                                  : "Conrod does not know the processor " + in_quotes(name),
                     recipe));
  }
  return recipe;
}

Recipe from_timm(const Json& config) {
  const Size size = size_in(config, "input_size");
  const Size whole = {before_crop(size.height, config), before_crop(size.width, config)};
  const Json mode = config.value("crop_mode", Json("center"));
  CONROD_CHECK(mode == "squash" || (mode == "center" && size.height == size.width),
               "the crop_mode {} at {} is one that Conrod lacks", printable(mode.dump()), size);
  Recipe recipe = {.fit = mode == "squash" ? Fit::Stretch : Fit::ShorterSide,
                   .size = whole,
                   .crop = size,
                   .scale = {1.0 / 255},
                   .mean = numbers(config, "mean"),
                   .deviation = numbers(config, "std")};
  const Json& filter = field(config, "interpolation");
  apply_steps(recipe, "filter=" + (filter == "nearest" ? "nearest-exact" : filter.dump()));
  return recipe;
}

}  // namespace

Recipe parse_hugging_face(std::string_view text) {
  engine::check_json_depth(text);
  Json config;
  try {
    config = Json::parse(text.begin(), text.end());
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail("it is not JSON: {}", printable(reason.substr(reason.find(' ') + 1)));
  }
  CONROD_CHECK(config.is_object(), "it is not a JSON object");
  if (has(config, "pretrained_cfg")) return from_timm(config["pretrained_cfg"]);
  // A processor_config.json holds the settings one level down.
  const bool nested = has(config, "image_processor") && config["image_processor"].is_object();
  return from_transformers(nested ? config["image_processor"] : config);
}

}  // namespace conrod::tools
