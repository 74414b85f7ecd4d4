#include "tools/preprocess/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/error.h"
#include "base/letter_case.h"
#include "base/text.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

using Fit = Recipe::Fit;
using Words = std::span<const std::string_view>;

constexpr std::array<std::string_view, 6> kFilters = {"bilinear", "bicubic", "lanczos",
                                                      "area",     "nearest", "nearest-exact"};
constexpr std::array<std::string_view, 4> kColours = {"rgb", "bgr", "grey", "gray"};
constexpr std::array<std::string_view, 6> kAnswers = {"no", "yes", "false", "true", "0", "1"};
constexpr std::array<std::string_view, 2> kRoundings = {"nearest", "down"};
constexpr std::array<std::string_view, 3> kAlignments = {"centre", "corner", "center"};

struct Step {
  std::string name;
  std::vector<std::string_view> values;

  void require(bool holds, std::string_view wanted) const {
    CONROD_CHECK(holds, "{} takes {}, not {}", name, wanted, in_quotes(join(values, ",")));
  }

  std::string word() const { return lower_case(join(values, ",")); }

  int choice(Words words) const {
    const auto found = std::ranges::find(words, word());
    require(found != words.end(), "one of " + join(words, ", "));
    return static_cast<int>(found - words.begin());
  }

  int64_t count(int64_t least = 1) const {
    const std::optional<double> number = number_in(word());
    require(number.has_value(), "a whole number");
    return checked_count(name, *number, least);
  }

  /// One side, or the height and the width.
  std::vector<int64_t> sides() const {
    constexpr std::string_view kWanted = "a side such as 224, or height and width as in 224x320";
    const std::string text = word();
    std::vector<int64_t> sides;
    for (const std::string_view part : parts_of(text, "x,")) {
      require(integer_in(part).has_value(), kWanted);
      sides.push_back(checked_count(name, *number_in(part)));
    }
    require(!sides.empty() && sides.size() <= 2 && !text.ends_with('x'), kWanted);
    return sides;
  }
  Size size() const { return {sides().front(), sides().back()}; }

  std::vector<double> numbers() const {
    constexpr std::string_view kWanted = "one number, or one for each of three channels";
    std::vector<double> numbers;
    for (const std::string_view value : values) {
      require(number_in(value).has_value(), kWanted);
      numbers.push_back(*number_in(value));
    }
    require(numbers.size() == 1 || numbers.size() == 3, kWanted);
    return numbers;
  }

  Colour colour() const { return static_cast<Colour>(std::min(choice(kColours), 2)); }

  std::string layout() const {
    std::string letters = word();
    std::ranges::replace(letters, 'd', 't');
    const auto once = [&](char letter) { return std::ranges::count(letters, letter) == 1; };
    require(once('h') && once('w') && std::ranges::all_of(letters, once) &&
                letters.find_first_not_of("ntchw") == std::string::npos,
            "the order of the model's axes, such as nchw, nhwc or ncthw");
    return letters;
  }
};

void set_fit(Recipe& recipe, Fit fit, std::optional<Size> size) {
  recipe.fit = fit;
  recipe.size = size;
  if (fit != Fit::ShorterSide) recipe.longest.reset();
}

void resize(Recipe& recipe, const Step& step) {
  if (step.values.empty()) return set_fit(recipe, Fit::Stretch, std::nullopt);
  if (step.word() == "none") return set_fit(recipe, Fit::None, std::nullopt);
  set_fit(recipe, step.sides().size() == 1 ? Fit::ShorterSide : Fit::Stretch, step.size());
}

void letterbox(Recipe& recipe, const Step& step) {
  set_fit(recipe, Fit::Letterbox, step.values.empty() ? std::optional<Size>() : step.size());
  recipe.crop.reset();
}

void pad(Recipe& recipe, const Step& step) {
  recipe.pad = step.count(0);
  step.require(recipe.pad <= 255, "a grey level from 0 to 255");
}

struct Setter {
  std::string_view name;
  void (*set)(Recipe&, const Step&);
};

constexpr std::array<Setter, 19> kSetters = {{
    {"resize", resize},
    {"longest", [](Recipe& r, const Step& s) { r.longest = s.count(); }},
    {"letterbox", letterbox},
    {"crop", [](Recipe& r,
                const Step& s) { r.crop = s.word() == "none" ? std::optional<Size>() : s.size(); }},
    {"pad", pad},
    {"align", [](Recipe& r, const Step& s) { r.in_corner = s.choice(kAlignments) == 1; }},
    {"rounding", [](Recipe& r, const Step& s) { r.rounds_down = s.choice(kRoundings) == 1; }},
    {"filter", [](Recipe& r, const Step& s) { r.filter = Recipe::Filter(s.choice(kFilters)); }},
    {"antialias", [](Recipe& r, const Step& s) { r.antialias = s.choice(kAnswers) % 2 == 1; }},
    {"source", [](Recipe& r, const Step& s) { r.source = s.colour(); }},
    {"channels", [](Recipe& r, const Step& s) { r.channels = s.colour(); }},
    {"scale", [](Recipe& r, const Step& s) { r.scale = s.numbers(); }},
    {"mean", [](Recipe& r, const Step& s) { r.mean = s.numbers(); }},
    {"std", [](Recipe& r, const Step& s) { r.deviation = s.numbers(); }},
    {"layout", [](Recipe& r, const Step& s) { r.layout = s.layout(); }},
    {"clip", [](Recipe& r, const Step& s) { r.clip = s.count(); }},
    {"stride", [](Recipe& r, const Step& s) { r.stride = s.count(); }},
    {"subsample", [](Recipe& r, const Step& s) { r.subsample = s.count(0); }},
    {"input",
     [](Recipe& r, const Step& s) {
       s.require(!s.values.empty(), "an input's name");
       r.inputs.assign(s.values.begin(), s.values.end());
     }},
}};

struct Preset {
  std::string_view name;
  std::string_view steps;
};

constexpr std::array<Preset, 2> kPresets = {{
    {"imagenet", "resize=256 crop=224 scale=1/255 mean=0.485,0.456,0.406 std=0.229,0.224,0.225"},
    {"yolo", "letterbox pad=114 antialias=no scale=1/255"},
}};

/// Words, quoted names and equals signs.
std::vector<std::string_view> tokens_of(std::string_view text) {
  constexpr std::string_view kEnds = "= \t\r\n,;[]()";
  std::vector<std::string_view> tokens;
  for (size_t at = 0; (at = text.find_first_not_of(kEnds.substr(1), at)) < text.size();) {
    size_t end = std::max(at + 1, text.find_first_of(kEnds, at));
    if (text[at] == '\'' || text[at] == '"') {
      end = std::min(text.find(text[at], at + 1), text.size()) + 1;
    }
    if (text[at] == '#') {
      end = text.find_first_of("\r\n", at);
    } else {
      tokens.push_back(text.substr(at, end - at));
    }
    at = end;
  }
  return tokens;
}

/// A step's values run up to the next step.
std::vector<Step> steps_of(std::string_view text) {
  const std::vector<std::string_view> tokens = tokens_of(text);
  std::vector<Step> steps;
  bool takes_values = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const bool assigns = i + 1 < tokens.size() && tokens[i + 1] == "=";
    if (takes_values && !assigns && (tokens[i - 1] == "=" || !is_bare_step(tokens[i]))) {
      steps.back().values.push_back(unquoted(tokens[i]));
      continue;
    }
    steps.push_back({lower_case(std::string(tokens[i]))});
    takes_values = assigns;
    i += assigns ? 1 : 0;
  }
  return steps;
}

double item(const std::vector<double>& numbers, int64_t channel, double otherwise) {
  return numbers.empty() ? otherwise : numbers.at(numbers.size() == 1 ? 0 : channel);
}

std::string geometry_steps(const Recipe& recipe) {
  const std::string size = recipe.size ? fmt::format("={}", *recipe.size) : "";
  switch (recipe.fit.value_or(Fit::None)) {
    case Fit::None: return "resize=none";
    case Fit::Stretch: return "resize" + size;
    case Fit::Letterbox: return "letterbox" + size;
    case Fit::ShorterSide: break;
  }
  return fmt::format("resize={}", recipe.size->height);
}

}  // namespace

std::string to_string(const Size& size) { return fmt::format("{}x{}", size.height, size.width); }

double Recipe::gain(int64_t channel) const {
  return item(scale, channel, 1) / item(deviation, channel, 1);
}

double Recipe::bias(int64_t channel) const {
  return -item(mean, channel, 0) / item(deviation, channel, 1);
}

int64_t checked_count(std::string_view name, double number, int64_t least) {
  constexpr int64_t kMost = 1 << 16;
  CONROD_CHECK(number == std::floor(number) && number >= least && number <= kMost,
               "{} takes whole numbers from {} to {}, not {}", name, least, kMost, number);
  return static_cast<int64_t>(number);
}

bool is_bare_step(std::string_view word) {
  return word == "resize" || word == "letterbox" ||
         std::ranges::find(kPresets, word, &Preset::name) != kPresets.end();
}

void apply_steps(Recipe& recipe, std::string_view steps) {
  for (const Step& step : steps_of(steps)) {
    if (const auto* preset = std::ranges::find(kPresets, step.name, &Preset::name);
        preset != kPresets.end()) {
      step.require(step.values.empty(), "no value");
      apply_steps(recipe, preset->steps);
      continue;
    }
    const auto* setter = std::ranges::find(kSetters, step.name, &Setter::name);
    const auto name = [](const auto& row) { return row.name; };
    CONROD_CHECK(setter != kSetters.end(),
                 "there is no step {}\n  the steps: {}\n  the presets: {}", in_quotes(step.name),
                 join(kSetters, ", ", name), join(kPresets, ", ", name));
    setter->set(recipe, step);
  }
}

std::string to_string(const Recipe& recipe) {
  std::string text = geometry_steps(recipe);
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format(" {}={}", name, value);
  };
  if (recipe.longest) add("longest", *recipe.longest);
  if (recipe.crop) add("crop", *recipe.crop);
  if (recipe.pad != 0) add("pad", recipe.pad);
  if (recipe.in_corner) add("align", "corner");
  if (recipe.rounds_down) add("rounding", "down");
  add("filter", kFilters.at(static_cast<size_t>(recipe.filter)));
  if (!recipe.antialias) add("antialias", "no");
  if (recipe.source) add("source", kColours.at(static_cast<size_t>(*recipe.source)));
  if (recipe.channels) add("channels", kColours.at(static_cast<size_t>(*recipe.channels)));
  if (!recipe.scale.empty()) add("scale", join(recipe.scale, ","));
  if (!recipe.mean.empty()) add("mean", join(recipe.mean, ","));
  if (!recipe.deviation.empty()) add("std", join(recipe.deviation, ","));
  if (!recipe.layout.empty()) add("layout", recipe.layout);
  if (recipe.clip) add("clip", *recipe.clip);
  if (recipe.stride) add("stride", *recipe.stride);
  if (recipe.subsample != 0) add("subsample", recipe.subsample);
  return text;
}

}  // namespace conrod::tools
