#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace conrod::tools {

/// The names of a model's classes.
struct Labels {
  std::map<int64_t, std::string> names;
  /// False for a plain list, whose first name is taken for class 0.
  bool numbered = false;

  bool empty() const { return names.empty(); }
  /// How many classes the model must have.
  int64_t count() const { return empty() ? 0 : names.rbegin()->first + 1; }
};

/// docs/pictures.md lists the formats.
Labels read_labels(const std::string& path);

}  // namespace conrod::tools
