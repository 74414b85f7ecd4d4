// What this machine offers Conrod, and what it lacks.
#pragma once

#include <string>
#include <vector>

namespace conrod::tools {

struct Observation {
  enum class State : uint8_t { Found, Missing };
  std::string subject;
  State state;
  std::string detail;
  /// How to get what is missing.
  std::string remedy;
};

std::vector<Observation> examine_machine();

std::string as_text(const std::vector<Observation>& observations);

}  // namespace conrod::tools
