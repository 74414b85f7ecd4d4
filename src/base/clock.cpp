#include "base/clock.h"

#include <array>
#include <ctime>

namespace conrod {

std::string local_time(const char* layout) {
  const std::time_t seconds = std::time(nullptr);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  std::array<char, 128> text{};
  return {text.data(), std::strftime(text.data(), text.size(), layout, &parts)};
}

}  // namespace conrod
