#include "trtexec_values.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "tools/text_file.h"

namespace conrod::cli::trtexec {
namespace {

struct Format {
  std::string_view name;
  DType dtype;
};

constexpr std::array<Format, 8> kFormats = {{
    {"fp32", DType::Float32},
    {"fp16", DType::Float16},
    {"bf16", DType::BFloat16},
    {"int32", DType::Int32},
    {"int64", DType::Int64},
    {"int8", DType::Int8},
    {"uint8", DType::UInt8},
    {"bool", DType::Bool},
}};

/// Without the spaces around it, and then without its quotes.
std::string bare(std::string_view text) {
  return std::string(tools::unquoted(tools::trimmed(text)));
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  if (text.empty() || text == "scalar") return shape;
  for (const std::string& part : split(text, 'x')) {
    const std::optional<int64_t> size = tools::integer_in(part);
    CONROD_CHECK(size, "{} is not a shape\n  write it as in 1x3x224x224, or scalar",
                 in_quotes(text));
    shape.push_back(*size);
  }
  return shape;
}

bool fits(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  return star != std::string_view::npos && name.size() + 1 >= pattern.size() &&
         name.starts_with(pattern.substr(0, star)) && name.ends_with(pattern.substr(star + 1));
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    // A lone quote is part of a name.
    if (text[i] == '\'') quoted = !quoted && text.find('\'', i + 1) != std::string_view::npos;
    if (text[i] == separator && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += text[i];
    }
  }
  return parts;
}

ByName<std::string> parse_pairs(std::string_view text) {
  ByName<std::string> pairs;
  for (const std::string& entry : split(text, ',')) {
    if (bare(entry).empty()) continue;
    std::vector<std::string> parts = split(entry, ':');
    if (parts.size() == 1) parts = split(bare(entry), ':');
    CONROD_CHECK(parts.size() > 1,
                 "{} has no name\n  write NAME:VALUE, with commas between entries",
                 in_quotes(entry));
    const std::string value = parts.back();
    parts.pop_back();
    pairs.emplace_back(bare(join(parts, ":")), bare(value));
  }
  CONROD_CHECK(!pairs.empty(), "it is empty\n  write NAME:VALUE, with commas between entries");
  return pairs;
}

ByName<Shape> parse_shapes(std::string_view text) {
  ByName<Shape> shapes;
  for (const auto& [name, value] : parse_pairs(text)) shapes.emplace_back(name, parse_shape(value));
  return shapes;
}

double parse_number(std::string_view text, double least, double most) {
  const std::optional<double> number = tools::number_in(text);
  CONROD_CHECK(number && *number >= least && *number <= most, "{} is not a number from {} to {}",
               in_quotes(text), least, most);
  return *number;
}

int parse_integer(std::string_view text, int least, int most) {
  const std::optional<int64_t> number = tools::integer_in(text);
  CONROD_CHECK(number && *number >= least && *number <= most,
               "{} is not a whole number from {} to {}", in_quotes(text), least, most);
  return *number;
}

std::string parse_choice(std::string_view text, const std::vector<std::string_view>& choices) {
  CONROD_CHECK(std::ranges::count(choices, text) > 0, "{} is not one of {}", in_quotes(text),
               join(choices, ", "));
  return std::string(text);
}

std::vector<std::optional<DType>> parse_formats(std::string_view text) {
  std::vector<std::optional<DType>> types;
  for (const std::string& entry : split(text, ',')) {
    const std::vector<std::string> parts = split(bare(entry), ':');
    const auto* format = std::ranges::find(kFormats, parts.front(), &Format::name);
    CONROD_CHECK(parts.size() == 1 || (parts.size() == 2 && format != kFormats.end()),
                 "{} is not TYPE:LAYOUT\n  the types are {}", in_quotes(entry),
                 join(kFormats, ", ", [](const Format& each) { return each.name; }));
    const bool has_layout = parts.size() == 2 || format == kFormats.end();
    CONROD_CHECK(!has_layout || std::ranges::count(split(parts.back(), '+'), "chw") > 0,
                 "the layout {} is not available: inputs and outputs are row-major\n"
                 "  use chw, and put a Transpose in the model if your data is channels-last",
                 in_quotes(parts.back()));
    types.push_back(format != kFormats.end() ? std::optional(format->dtype) : std::nullopt);
  }
  return types;
}

std::string format_name(DType dtype) {
  const auto* format = std::ranges::find(kFormats, dtype, &Format::dtype);
  return format != kFormats.end() ? std::string(format->name) : to_string(dtype);
}

std::map<std::string, size_t> match_names(const std::vector<std::string>& names,
                                          const std::vector<engine::Port>& ports,
                                          FunctionRef<void(const std::string&)> refuse) {
  std::map<std::string, size_t> matches;
  for (size_t i = 0; i < names.size(); ++i) {
    bool used = false;
    for (const engine::Port& port : ports) {
      if (port.name == names[i]) matches[port.name] = i;
      if (fits(names[i], port.name)) matches.try_emplace(port.name, i);
      used |= port.name == names[i] || fits(names[i], port.name);
    }
    if (!used) refuse(names[i]);
  }
  return matches;
}

}  // namespace conrod::cli::trtexec
