#include "tools/tensorrt/release.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/system.h"
#include "base/text.h"

namespace conrod::tools::tensorrt {
namespace {

/// What a major number alone stands for.
constexpr std::array<std::string_view, 7> kReleases = {"5.1.5", "6.0.1",   "7.2.3", "8.6.1",
                                                       "9.3.0", "10.16.0", "11.1.0"};

bool is_numbers_and_dots(std::string_view text) {
  return text.find_first_not_of("0123456789.") == std::string_view::npos &&
         text.find("..") == std::string_view::npos && !text.ends_with('.');
}

}  // namespace

std::string release() {
  std::string asked = environment("CONROD_TENSORRT_VERSION").value_or("10");
  const std::string major = asked.substr(0, asked.find('.')) + ".";
  const auto* known =
      std::ranges::find_if(kReleases, [&](auto each) { return each.starts_with(major); });
  CONROD_CHECK(known != kReleases.end() && is_numbers_and_dots(asked),
               "CONROD_TENSORRT_VERSION is {}\n  set it to a release from 5 to 11, such as 8.6",
               in_quotes(asked));
  if (asked.size() < major.size()) return std::string(*known);
  if (std::ranges::count(asked, '.') == 1) asked += ".0";
  return asked;
}

bool binds_int64_as_int32() { return std::stoi(release()) < 9; }

}  // namespace conrod::tools::tensorrt
