#pragma once

#include <string_view>

namespace conrod {

std::string_view version();

}  // namespace conrod
