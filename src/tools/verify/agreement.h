// Whether two sets of outputs would lead to the same decisions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/verify/difference.h"

namespace conrod::tools {

struct Agreement {
  /// "top-1" or "detections".
  std::string kind;
  int64_t agreed = 0;
  int64_t total = 0;
};

struct Comparison : Difference {
  std::optional<Agreement> agreement;
};

/// Compares each output with the expected one. Scores [N, C] also get their top-1 agreement.
///
/// With `ranked`, for a model that sorts or suppresses, outputs that list detections are compared
/// after pairing their rows, since near ties may swap.
std::vector<Comparison> compare_outputs(const Data& actual, const Data& expected, bool ranked);

double largest_error(const std::vector<Comparison>& comparisons);

}  // namespace conrod::tools
