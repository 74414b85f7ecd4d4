#include "tools/tensorrt/cache_files.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/report.h"
#include "base/text.h"
#include "tools/text_file.h"

namespace conrod::tools::tensorrt {
namespace {

constexpr std::string_view kTimingMark = "Conrod timing cache 1\n";
/// A scale is a tensor's largest magnitude over this.
constexpr float kLargestCode = 127;

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

template <class T>
std::optional<T> digits_in(std::string_view text, int base) {
  T value{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc() && stop == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string write_timing_cache(const Cache::Entries& entries) {
  std::string records;
  for (const auto& [key, answer] : entries) {
    records += fmt::format("{}\n{}\n{}", key, answer.size(), answer.view());
  }
  return fmt::format("{}{}\n{}", kTimingMark, digest(records), records);
}

std::optional<Cache::Entries> read_timing_cache(const Bytes& content) {
  Cache::Entries entries;
  std::string_view rest = content.view();
  if (rest.empty()) return entries;
  if (!rest.starts_with(kTimingMark)) return std::nullopt;
  take_line(rest);
  if (const std::string_view expected = take_line(rest); expected != digest(rest)) {
    note("the timing cache is damaged, so it starts afresh");
    return entries;
  }
  while (!rest.empty()) {
    const std::string key(take_line(rest));
    const std::optional<size_t> size = digits_in<size_t>(take_line(rest), 10);
    if (!size || *size > rest.size()) return std::nullopt;
    entries[key] = Bytes(std::string(rest.substr(0, *size)));
    rest.remove_prefix(*size);
  }
  return entries;
}

std::string write_calibration_cache(const engine::Ranges& ranges, std::string_view algorithm) {
  std::string text = fmt::format("TRT-8601-{}\n", algorithm);
  for (const auto& [name, range] : ranges) {
    if (name.find('\n') != std::string::npos) continue;
    const float scale = std::max(std::abs(range.low), std::abs(range.high)) / kLargestCode;
    text += fmt::format("{}: {:x}\n", name, std::bit_cast<uint32_t>(scale));
  }
  return text;
}

engine::Ranges read_calibration_cache(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  engine::Ranges ranges;
  bool has_header = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_line(text));
    if (line.empty()) continue;
    const size_t colon = line.rfind(':');
    if (colon == std::string_view::npos && ranges.empty() && !std::exchange(has_header, true)) {
      continue;
    }
    const auto bits = digits_in<uint32_t>(trimmed(line.substr(colon + 1)), 16);
    const float largest = std::bit_cast<float>(bits.value_or(0)) * kLargestCode;
    CONROD_CHECK(colon != std::string_view::npos && bits && std::isfinite(largest) && largest >= 0,
                 "line {} of the calibration cache is {}\n"
                 "  expected a tensor's name and its scale's bits, as in 'input: 3c010a14'\n"
                 "  delete the cache, and calibrate again",
                 number, in_quotes(line.substr(0, 80)));
    ranges[std::string(trimmed(line.substr(0, colon)))] = {-largest, largest};
  }
  CONROD_CHECK(!ranges.empty(),
               "the calibration cache holds no scales\n  delete it, and calibrate again");
  return ranges;
}

}  // namespace conrod::tools::tensorrt
