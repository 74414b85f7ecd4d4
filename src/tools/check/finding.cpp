#include "tools/check/finding.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"

namespace conrod::tools {
namespace {

std::string place_of(const Finding& finding) {
  return join(finding.path | std::views::reverse, ", inside ");
}

std::string indented(std::string_view message) {
  std::string text;
  for (const char letter : message) {
    if (letter == ' ' && text.ends_with("\n  ")) continue;
    text += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  return text;
}

std::string as_text(const std::vector<const Finding*>& alike) {
  const Finding& first = *alike.front();
  std::string text = fmt::format("{}: {}\n", first.kind, indented(first.message));
  constexpr size_t kMostRemarks = 5;
  const size_t shown = first.is_failure() ? alike.size() : std::min(alike.size(), kMostRemarks);
  for (const Finding* finding : alike | std::views::take(shown)) {
    if (!finding->path.empty()) text += fmt::format("  at {}\n", place_of(*finding));
  }
  if (shown < alike.size()) text += fmt::format("  and at {} more\n", alike.size() - shown);
  return text + fmt::format("  remedy: {}\n", indented(first.remedy));
}

}  // namespace

std::string to_string(Finding::Kind kind) {
  switch (kind) {
    case Finding::Kind::Error: return "error";
    case Finding::Kind::Refused: return "refused";
    case Finding::Kind::Warning: return "warning";
    case Finding::Kind::Slow: return "slow";
  }
  __builtin_unreachable();
}

std::string as_text(const Findings& findings) {
  std::vector<std::vector<const Finding*>> groups;
  std::map<std::string, size_t> places;
  for (const Finding& finding : findings) {
    const std::string key = fmt::format("{} {} {}", finding.kind, finding.message, finding.remedy);
    const auto [place, is_new] = places.emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&finding);
  }
  return join(groups, "\n", [](const auto& alike) { return as_text(alike); });
}

}  // namespace conrod::tools
