// Changing the case of UTF-8 text, letter by letter, whatever the process's locale.
#pragma once

#include <string>

namespace conrod {

std::string lower_case(const std::string& text);
std::string upper_case(const std::string& text);

}  // namespace conrod
