// Whether two sets of outputs would lead to the same decisions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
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

/// How a model chooses among its results.
struct Ranking {
  /// Whether it sorts or suppresses, so that near ties may swap.
  bool ranks = false;
  /// The constants with which it compares floats. One of them may be a detection's least score.
  std::vector<double> thresholds;
};
Ranking ranking_of(const ir::Graph& graph);

/// Compares each output with the expected one. Scores [N, C] also get their top-1 agreement. If the
/// model ranks, outputs that list detections are compared after pairing their rows.
std::vector<Comparison> compare_outputs(const Data& actual, const Data& expected,
                                        const Ranking& ranking);

double largest_error(const std::vector<Comparison>& comparisons);

}  // namespace conrod::tools
