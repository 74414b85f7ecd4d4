// DeepStream's nvinfer and nvdspreprocess files. Both compute factor * (pixel - offset).
#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/report.h"
#include "base/text.h"
#include "tools/preprocess/settings.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

using Filter = Recipe::Filter;

class Section {
 public:
  std::map<std::string_view, std::string_view> values;

  bool has(std::string_view key) const { return !text(key).empty(); }
  std::string_view text(std::string_view key) const {
    return values.contains(key) ? values.at(key) : "";
  }

  std::vector<double> numbers(std::string_view key) const {
    std::vector<double> numbers;
    for (const std::string_view part : parts_of(text(key), ";")) {
      const std::optional<double> number = number_in(part);
      CONROD_CHECK(number, "{} takes numbers with a point, between semicolons, not {}", key,
                   in_quotes(text(key)));
      numbers.push_back(*number);
    }
    return numbers;
  }

  int64_t count(std::string_view key, int64_t least, int64_t otherwise) const {
    if (!has(key)) return otherwise;
    if (text(key) == "true" || text(key) == "false") return text(key) == "true" ? 1 : 0;
    CONROD_CHECK(numbers(key).size() == 1, "{} takes one number, not {}", key,
                 in_quotes(text(key)));
    return checked_count(key, numbers(key).front(), least);
  }
  bool flag(std::string_view key) const { return count(key, 0, 0) != 0; }

  template <class T, size_t kCount>
  T choice(std::string_view key, const std::array<T, kCount>& choices) const {
    const int64_t index = count(key, 0, 0);
    CONROD_CHECK(index < kCount, "{} takes 0 to {}, not {}", key, kCount - 1, index);
    return choices.at(index);
  }
};
using Sections = std::map<std::string_view, Section>;

std::vector<std::string_view> lines_without_comments(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::string_view line : lines_of(text)) {
    line = trimmed(line.substr(0, line.find('#')));
    if (!line.empty() && line != "---") lines.push_back(line);
  }
  return lines;
}

std::optional<std::string_view> section_named(std::string_view line) {
  if (line.starts_with('[') && line.ends_with(']')) return trimmed(line.substr(1, line.size() - 2));
  if (line.find_first_of("=:") + 1 != line.size() || line.back() != ':') return std::nullopt;
  // In YAML, a key that has no value looks like a section.
  for (const std::string_view start : {"property", "user-configs", "group-", "class-attrs-"}) {
    if (line.starts_with(start)) return trimmed(line.substr(0, line.size() - 1));
  }
  return std::nullopt;
}

Sections parse_sections(std::string_view text) {
  Sections sections;
  std::string_view current;
  for (const std::string_view line : lines_without_comments(text)) {
    if (const auto name = section_named(line)) {
      current = *name;
      continue;
    }
    const size_t sign = line.find_first_of("=:");
    CONROD_CHECK(sign != std::string_view::npos, "the line {} is not KEY=VALUE", in_quotes(line));
    sections[current].values[trimmed(line.substr(0, sign))] =
        unquoted(trimmed(line.substr(sign + 1)));
  }
  return sections;
}

/// A key that bears on the preprocessing, and the section in which each plugin reads it.
struct Key {
  std::string_view name;
  std::string_view in_nvinfer;
  std::string_view in_nvdspreprocess;
};

constexpr std::array<Key, 17> kKeys = {{
    {"net-scale-factor", "property", ""},
    {"model-color-format", "property", ""},
    {"infer-dims", "property", ""},
    {"offsets", "property", "user-configs"},
    {"mean-file", "property", "user-configs"},
    {"maintain-aspect-ratio", "property", "property"},
    {"symmetric-padding", "property", "property"},
    {"scaling-filter", "property", "property"},
    {"network-input-order", "property", "property"},
    {"network-color-format", "", "property"},
    {"network-input-shape", "", "property"},
    {"processing-width", "", "property"},
    {"processing-height", "", "property"},
    {"pixel-normalization-factor", "", "user-configs"},
    {"channel-scale-factors", "", "user-configs"},
    {"channel-mean-offsets", "", "user-configs"},
    {"subsample", "", "user-configs"},
}};

/// Whether two letters or fewer set them apart, case and punctuation aside.
bool are_spelt_alike(std::string_view a, std::string_view b) {
  const auto letters_of = [](std::string_view key) {
    std::string letters;
    for (const unsigned char each : key) {
      if (std::isalnum(each) != 0) letters += static_cast<char>(std::tolower(each));
    }
    return letters;
  };
  const std::string known = letters_of(b);
  std::vector<size_t> edits(known.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const char letter : letters_of(a)) {
    size_t diagonal = edits[0]++;
    for (size_t i = 1; i < edits.size(); ++i) {
      const size_t replaced = diagonal + (letter == known[i - 1] ? 0 : 1);
      diagonal = edits[i];
      edits[i] = std::min({replaced, edits[i] + 1, edits[i - 1] + 1});
    }
  }
  return edits.back() <= 2;
}

/// DeepStream passes over such a key, and the model then gets other pixels than were meant.
void refuse_stray_keys(const Sections& sections, bool is_nvdspreprocess) {
  const std::string_view plugin = is_nvdspreprocess ? "nvdspreprocess" : "nvinfer";
  for (const auto& [section, content] : sections) {
    for (const auto& [name, value] : content.values) {
      for (const Key& key : kKeys) {
        if (!are_spelt_alike(name, key.name)) continue;
        const std::string_view home = is_nvdspreprocess ? key.in_nvdspreprocess : key.in_nvinfer;
        CONROD_CHECK(!home.empty(),
                     "{} has no effect: this file is for {}, which has no such key\n"
                     "  remove it, or give the other plugin's file",
                     in_quotes(name), plugin);
        CONROD_CHECK(name == key.name, "{} has no effect: {} has no such key\n  write {}",
                     in_quotes(name), plugin, key.name);
        CONROD_CHECK(section == home, "{} has no effect {}\n  move it under [{}]", in_quotes(name),
                     section.empty() ? "before the first section"
                                     : fmt::format("under [{}]", printable(section)),
                     home);
      }
    }
  }
}

void read_scaling(Recipe& recipe, const Section& property, std::string_view colour_key) {
  recipe.channels = property.choice(colour_key, std::array{Colour::Rgb, Colour::Bgr, Colour::Grey});
  recipe.fit =
      property.flag("maintain-aspect-ratio") ? Recipe::Fit::Letterbox : Recipe::Fit::Stretch;
  recipe.in_corner = recipe.fit == Recipe::Fit::Letterbox && !property.flag("symmetric-padding");
  recipe.rounds_down = true;
  recipe.antialias = false;
  // NvBufSurfTransform's filters, as they are on a GPU.
  recipe.filter =
      property.choice("scaling-filter", std::array{Filter::NearestExact, Filter::Bilinear,
                                                   Filter::Bicubic, Filter::Area, Filter::Lanczos,
                                                   Filter::NearestExact, Filter::NearestExact});
  recipe.layout = property.choice("network-input-order", std::array{"nchw", "nhwc", ""});
  recipe.subsample = property.count("interval", 0, 0);
}

void read_normalisation(Recipe& recipe, const Section& section, std::string_view factor_key,
                        std::string_view offset_key) {
  CONROD_CHECK(!section.has("mean-file"),
               "mean-file subtracts a whole picture, which Conrod cannot\n"
               "  replace it with offsets, one for each channel");
  const auto channels = static_cast<size_t>(channel_count(*recipe.channels));
  const auto read = [&](std::string_view key, double otherwise) {
    std::vector<double> numbers = section.numbers(key);
    CONROD_CHECK(numbers.size() <= 1 || numbers.size() == channels,
                 "{} has {} numbers for {} channel(s)", key, numbers.size(), channels);
    numbers.resize(channels, numbers.empty() ? otherwise : numbers.front());
    return numbers;
  };
  if (!section.has(factor_key))
    note(fmt::format("the file gives no {}, so it leaves the pixels unscaled", factor_key));
  recipe.scale = read(factor_key, 1);
  recipe.mean = read(offset_key, 0);
  for (size_t c = 0; c < channels; ++c) recipe.mean[c] *= recipe.scale[c];
}

Recipe from_nvinfer(const Section& property) {
  CONROD_CHECK(!property.flag("input-tensor-from-meta") && !property.flag("input-tensor-meta"),
               "it leaves the preprocessing to nvdspreprocess\n  give that plugin's file");
  Recipe recipe;
  read_scaling(recipe, property, "model-color-format");
  read_normalisation(recipe, property, "net-scale-factor", "offsets");
  if (!property.has("network-input-order")) recipe.layout.clear();
  for (const std::string_view key : {"input-dims", "uff-input-dims", "infer-dims"}) {
    const std::vector<double> dims = property.numbers(key);
    if (dims.empty()) continue;
    CONROD_CHECK(dims.size() >= 3, "{} takes channels, height and width", key);
    const size_t first = dims[0] > 3 && dims[2] <= 3 ? 0 : 1;
    recipe.size = {checked_count(key, dims[first]), checked_count(key, dims[first + 1])};
  }
  return recipe;
}

void read_sequence(Recipe& recipe, const Section& user, const std::vector<double>& shape) {
  read_normalisation(recipe, user, "channel-scale-factors", "channel-mean-offsets");
  recipe.layout = "ncthw";
  // A two-dimensional model takes the frames of each channel side by side.
  const auto channels = static_cast<double>(channel_count(*recipe.channels));
  recipe.clip = checked_count("the frames in network-input-shape",
                              shape.size() == 5 ? shape[2] : shape[1] / channels);
  recipe.stride = user.count("stride", 1, 1);
  recipe.subsample = user.count("subsample", 0, 0);
}

void note_what_is_left_out(const Sections& sections, std::string_view function) {
  if (!function.empty() && function != "CustomTensorPreparation" &&
      function != "CustomSequenceTensorPreparation") {
    note(fmt::format("the function {} is taken to do what DeepStream's own does",
                     in_quotes(function)));
  }
  if (std::ranges::any_of(sections,
                          [](auto& each) { return each.second.flag("process-on-roi"); })) {
    note("the regions of interest are left out: the engine takes whole frames");
  }
}

Recipe from_nvdspreprocess(Sections& sections) {
  const Section& property = sections["property"];
  const Section& user = sections["user-configs"];
  const std::vector<double> shape = property.numbers("network-input-shape");
  CONROD_CHECK(shape.size() == 4 || shape.size() == 5,
               "network-input-shape takes 4 or 5 sizes, not {}", shape.size());
  Recipe recipe;
  read_scaling(recipe, property, "network-color-format");
  const size_t first = shape.size() - (recipe.layout == "nhwc" ? 3 : 2);
  const auto side = [&](size_t i) { return checked_count("network-input-shape", shape[i]); };
  recipe.size = {property.count("processing-height", 1, side(first)),
                 property.count("processing-width", 1, side(first + 1))};
  if (property.has("tensor-name")) recipe.inputs = {std::string(property.text("tensor-name"))};

  const std::string_view function = property.text("custom-tensor-preparation-function");
  const bool is_sequence = function == "CustomSequenceTensorPreparation" || shape.size() == 5 ||
                           user.has("channel-scale-factors") || user.has("channel-mean-offsets");
  if (is_sequence) {
    read_sequence(recipe, user, shape);
  } else {
    read_normalisation(recipe, user, "pixel-normalization-factor", "offsets");
  }
  using Keys = std::vector<std::string_view>;
  const Keys used =
      is_sequence ? Keys{"channel-scale-factors", "channel-mean-offsets", "stride", "subsample"}
                  : Keys{"pixel-normalization-factor", "offsets"};
  for (const auto& [key, value] : user.values) {
    if (std::ranges::count(used, key) > 0) continue;
    note(fmt::format("{} in [user-configs] has no effect: DeepStream's {} library reads only {}",
                     in_quotes(key), is_sequence ? "sequence" : "picture", join(used, ", ")));
  }
  note_what_is_left_out(sections, function);
  return recipe;
}

}  // namespace

bool is_deepstream(std::string_view text) {
  return std::ranges::any_of(lines_without_comments(text),
                             [](std::string_view line) { return section_named(line).has_value(); });
}

Recipe parse_deepstream(std::string_view text) {
  Sections sections = parse_sections(text);
  CONROD_CHECK(
      sections.contains("property"),
      "it has no settings under [property]\n"
      "  give nvinfer's or nvdspreprocess's file, which an application's config-file names");
  const Section& property = sections.at("property");
  const bool is_nvdspreprocess = property.has("network-input-shape") ||
                                 property.has("processing-width") ||
                                 sections.contains("user-configs");
  refuse_stray_keys(sections, is_nvdspreprocess);
  return is_nvdspreprocess ? from_nvdspreprocess(sections) : from_nvinfer(property);
}

}  // namespace conrod::tools
