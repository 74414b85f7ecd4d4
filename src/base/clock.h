#pragma once

#include <string>

namespace conrod {

/// The local date and time, laid out as by `strftime`.
std::string local_time(const char* layout);

}  // namespace conrod
