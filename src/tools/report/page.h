#pragma once

#include <string_view>

namespace conrod::tools {

/// The report's HTML, with its style and scripts. `kPlaceOfData` stands where the data goes.
std::string_view empty_page();
constexpr std::string_view kPlaceOfData = "\"the report's data\"";

}  // namespace conrod::tools
