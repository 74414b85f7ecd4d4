#include "tools/pictures/labels.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/json_depth.h"
#include "tools/text_file.h"

namespace conrod::tools {
namespace {

using Json = nlohmann::json;
using Lines = std::vector<std::string_view>;

void add(Labels& labels, std::optional<int64_t> number, std::string_view name) {
  CONROD_CHECK(number >= 0 && number < INT32_MAX, "{} has no class number", in_quotes(name));
  CONROD_CHECK(labels.names.emplace(*number, trimmed(name)).second, "class {} is named twice",
               *number);
}

/// The first of `marks` that is outside quotes. A quote opens only at the start of a name, so that
/// an apostrophe is none.
size_t find_unquoted(std::string_view text, std::string_view marks) {
  char quote = 0;
  char last = '[';
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote != 0) {
      const bool is_escape = quote == '"' ? letter == '\\' : text.substr(at).starts_with("''");
      if (letter == quote && !is_escape) quote = 0;
      at += is_escape ? 1 : 0;
    } else if (marks.find(letter) != std::string_view::npos) {
      return at;
    } else if ((letter == '"' || letter == '\'') &&
               std::string_view("[{,:-").find(last) != std::string_view::npos) {
      quote = letter;
    }
    if (!trimmed({&letter, 1}).empty()) last = letter;
  }
  return std::string_view::npos;
}

/// Names may hold '#' too, as "C#" and "size #2" do. So outside YAML a comment needs a space after
/// it, unless it heads the file.
Lines without_comments(const Lines& lines, bool is_yaml) {
  const auto is_hashed = [](std::string_view line) { return line.starts_with('#'); };
  const auto body = std::ranges::find_if_not(lines, is_hashed);
  const bool has_heading = body != lines.end() && (lines[0] != "#" || body - lines.begin() > 1);
  Lines kept;
  for (std::string_view line : std::span(has_heading ? body : lines.begin(), lines.end())) {
    const size_t at = find_unquoted(line, "#");
    const auto is_space = [&](size_t i) {
      return i < line.size() && trimmed(line.substr(i, 1)).empty();
    };
    if (at < line.size() && (at == 0 || is_space(at - 1)) && (is_yaml || is_space(at + 1)))
      line = trimmed(line.substr(0, at));
    if (!line.empty()) kept.push_back(line);
  }
  return kept;
}

Labels from_list(const Lines& names) {
  Labels labels;
  for (const std::string_view name : names) add(labels, labels.count(), unquoted(name));
  return labels;
}

/// Keras gives each class an identifier and then its name.
std::string name_in(const Json& value) {
  const Json& name = value.is_array() && !value.empty() ? value.back() : value;
  CONROD_CHECK(name.is_string(), "it is JSON, but neither a list of names nor names by number");
  return name.get<std::string>();
}

Labels from_json(const Json& whole) {
  const Json& all = whole.contains("id2label")      ? whole["id2label"]
                    : whole.contains("label_names") ? whole["label_names"]
                                                    : whole;
  Labels labels = {.numbered = all.is_object()};
  for (const auto& [key, value] : all.items()) {
    if (all.is_object() && value.is_number_integer()) {
      add(labels, value.get<int64_t>(), unquoted(key));
    } else {
      const std::string name = name_in(value);
      add(labels, integer_in(key), name);
    }
  }
  return labels;
}

/// What follows `key` and a colon in an item of a label map.
std::optional<std::string_view> field_of(std::string_view item, std::string_view key) {
  for (size_t at = item.find(key); at < item.size(); at = item.find(key, at + 1)) {
    std::string_view rest = trimmed(item.substr(at + key.size()));
    if (!rest.starts_with(':') || (at > 0 && item[at - 1] == '_')) continue;
    rest = trimmed(rest.substr(1));
    const bool quoted = rest.starts_with('"') || rest.starts_with('\'');
    return quoted ? rest.substr(1, rest.find(rest[0], 1) - 1)
                  : rest.substr(0, rest.find_first_of(" ,\t\r\n"));
  }
  return std::nullopt;
}

/// TensorFlow's: item { id: 1 name: 'person' }.
Labels from_label_map(std::string_view text) {
  Labels labels = {.numbered = true};
  for (const std::string_view item : parts_of(text, "{}")) {
    const auto name =
        field_of(item, "display_name") ? field_of(item, "display_name") : field_of(item, "name");
    if (name) add(labels, integer_in(field_of(item, "id").value_or("")), *name);
  }
  return labels;
}

/// Lines such as "0 tench", "0,tench" and "{0: 'tench',", which a heading may precede.
std::optional<Labels> from_numbered_lines(const Lines& lines) {
  constexpr std::string_view kSeparators = " \t,;:";
  Labels labels = {.numbered = true};
  for (size_t i = 0; i < lines.size(); ++i) {
    std::string_view line = lines[i].substr(lines[i].starts_with('{') ? 1 : 0);
    line = line.substr(0, line.find_last_not_of(",}") + 1);
    if (line.empty()) continue;
    const size_t end = line.find_first_of(kSeparators);
    const size_t start = line.find_first_not_of(kSeparators, end);
    const std::optional<int64_t> number = integer_in(unquoted(line.substr(0, end)));
    const bool is_heading = i == 0 && !number && line.find_first_of(",;\t:") < line.size();
    if (is_heading) continue;
    // Names may start with numbers too, as in "30 km/h", but those do not count up from the start.
    const bool counts = labels.empty() ? number == 0 || number == 1 : number >= labels.count();
    if (!counts || start == std::string_view::npos) return std::nullopt;
    add(labels, number, unquoted(line.substr(start)));
  }
  return labels.empty() ? std::nullopt : std::optional(labels);
}

/// In "1 cent", "2 cent" and "3 cents", only the numbers tell the classes apart.
bool are_amounts(const Lines& lines, const Labels& labels) {
  const auto has_only_space = [](std::string_view line) {
    const size_t end = line.find_first_not_of("0123456789");
    return end > 0 && end < line.size() && line[end] == ' ';
  };
  std::set<std::string_view> units;
  for (const auto& [number, name] : labels.names)
    units.insert(std::string_view(name).substr(0, name.size() - (name.ends_with('s') ? 1 : 0)));
  // Real lists repeat a few names, such as "N/A".
  return std::ranges::all_of(lines, has_only_space) && 4 * units.size() <= 3 * labels.names.size();
}

/// The items of a YAML list or map in brackets, which `text` starts with.
Lines bracketed_items(std::string_view text) {
  Lines items;
  while (text.front() != ']' && text.front() != '}') {
    text.remove_prefix(1);
    const size_t end = find_unquoted(text, ",]}");
    CONROD_CHECK(end < text.size(), "its names lack a closing bracket or quote");
    if (const std::string_view item = trimmed(text.substr(0, end)); !item.empty())
      items.push_back(item);
    text.remove_prefix(end);
  }
  return items;
}

/// The names in a data set's YAML file, as Ultralytics has them: numbered, listed or in brackets.
std::optional<Labels> from_yaml(const Lines& lines) {
  constexpr std::string_view kKey = "names:";
  const auto key = std::ranges::find_if(lines, [&](auto line) { return line.starts_with(kKey); });
  if (key == lines.end()) return std::nullopt;
  const std::string all = join(std::span(key, lines.end()), "\n");
  const std::string_view value = trimmed(std::string_view(all).substr(kKey.size()));
  Lines items;
  if (value.starts_with('[') || value.starts_with('{')) {
    items = bracketed_items(value);
  } else {
    for (const std::string_view line : lines_of(value)) {
      if (!line.starts_with('-') && !integer_in(unquoted(line.substr(0, line.find(':'))))) break;
      items.push_back(line.starts_with('-') ? trimmed(line.substr(1)) : line);
    }
  }
  if (value.starts_with('[') || value.starts_with('-')) return from_list(items);
  Labels labels = {.numbered = true};
  for (const std::string_view item : items) {
    const size_t colon = item.find(':');
    add(labels, integer_in(unquoted(trimmed(item.substr(0, colon)))),
        unquoted(trimmed(item.substr(colon + 1))));
  }
  return labels;
}

Labels parse_labels(std::string_view whole, bool named_json) {
  const bool bracketed = whole.starts_with('{') || whole.starts_with('[');
  if (bracketed) engine::check_json_depth(whole);
  const Json json = bracketed ? Json::parse(whole.begin(), whole.end(), nullptr, false) : Json();
  if (json.is_structured()) return from_json(json);
  if (auto labels = from_yaml(without_comments(lines_of(whole), /*is_yaml=*/true))) return *labels;
  const Lines lines = without_comments(lines_of(whole), /*is_yaml=*/false);
  if (auto labels = from_numbered_lines(lines); labels && !are_amounts(lines, *labels))
    return *labels;
  const std::string text = join(lines, "\n");
  CONROD_CHECK(!named_json && !text.starts_with('{'), "it is not valid JSON");
  if (text.find('{') < text.size() && text.find("item") < text.find('{')) {
    return from_label_map(text);
  }
  // DeepStream's classifiers have their names on one line.
  return from_list(lines.size() == 1 ? parts_of(text, ";") : lines);
}

}  // namespace

Labels read_labels(const std::string& path) {
  const Bytes content = read_file(path);
  try {
    Labels labels = parse_labels(text_in(content.view()), has_extension(path, ".json"));
    CONROD_CHECK(!labels.empty(), "it names no classes\n  put one name on each line");
    return labels;
  } catch (const Error& error) {
    fail("cannot take labels from {}: {}", in_quotes(path), error.what());
  }
}

}  // namespace conrod::tools
