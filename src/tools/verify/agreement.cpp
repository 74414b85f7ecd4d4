#include "tools/verify/agreement.h"

#include <algorithm>
#include <cmath>

#include "reference/evaluate.h"
#include "tools/verify/detections.h"

namespace conrod::tools {
namespace {

/// Nothing if a NaN is among the scores.
std::optional<int64_t> winner_of(std::span<const double> scores) {
  if (std::ranges::any_of(scores, [](double x) { return std::isnan(x); })) return std::nullopt;
  return std::ranges::max_element(scores) - scores.begin();
}

/// An offset that all scores share hides the differences that decide. So the error is at least the
/// change that it takes to give the other winners, as a share of the scores' spread.
void compare_winners(const Datum& actual, const Datum& expected, Comparison& comparison) {
  // Fewer scores may lie close together by chance.
  constexpr int64_t kFewestLosers = 4;
  const auto* a = std::get_if<Tensor>(&actual);
  const auto* b = std::get_if<Tensor>(&expected);
  if (a == nullptr || b == nullptr || a->shape() != b->shape() || !is_float(a->dtype()) ||
      !is_float(b->dtype()) || b->rank() < 2) {
    return;
  }
  const int64_t rows = b->shape()[0];
  const int64_t classes = b->shape()[1];
  if (classes < 2 || rows == 0 || rows * classes != b->count()) return;
  const Tensor given = reference::convert(*a, DType::Float64);
  const Tensor wanted = reference::convert(*b, DType::Float64);
  Agreement agreement{"top-1", 0, rows};
  double changes = 0;
  double spreads = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const auto scores = wanted.values<double>().subspan(row * classes, classes);
    const auto right = winner_of(scores);
    const auto chosen = winner_of(given.values<double>().subspan(row * classes, classes));
    if (!right || !chosen) continue;
    agreement.agreed += *chosen == *right ? 1 : 0;
    const double spread = scores[*right] - std::ranges::min(scores);
    if (!std::isfinite(spread)) continue;
    changes += (scores[*right] - scores[*chosen]) / 2;
    spreads += spread;
  }
  comparison.agreement = agreement;
  if (changes > 0 && rows * (classes - 1) >= kFewestLosers)
    comparison.error = std::max(comparison.error, changes / spreads);
}

void add_threshold(ir::Value value, std::vector<double>& thresholds) {
  const Tensor* constant = value.constant();
  if (constant != nullptr && constant->count() == 1 && is_float(constant->dtype()))
    thresholds.push_back(*reference::convert(*constant, DType::Float64).data<double>());
}

}  // namespace

Ranking ranking_of(const ir::Graph& graph) {
  namespace op = ir::op;
  Ranking ranking;
  any_node(graph, [&](const ir::Node& node) {
    ranking.ranks |= node.op.is<op::Nms, op::Suppress, op::TopK, op::Deferred>();
    if (node.op.is<op::Nms, op::Suppress>()) add_threshold(node.inputs.back(), ranking.thresholds);
    const auto* map = node.op.as<op::Map>();
    if (map != nullptr && (map->fn == ir::Fn::Less || map->fn == ir::Fn::LessEqual)) {
      for (const ir::Value& side : node.inputs) add_threshold(side, ranking.thresholds);
    }
    return false;
  });
  return ranking;
}

std::vector<Comparison> compare_outputs(const Data& actual, const Data& expected,
                                        const Ranking& ranking) {
  const std::optional<Pairing> pairing =
      ranking.ranks ? pair_detections(actual, expected, ranking.thresholds) : std::nullopt;
  std::vector<Comparison> comparisons;
  for (size_t i = 0; i < expected.size(); ++i) {
    Comparison& comparison = comparisons.emplace_back(difference(actual[i], expected[i]));
    if (!pairing || !pairing->errors.contains(i)) {
      compare_winners(actual[i], expected[i], comparison);
      continue;
    }
    if (pairing->errors.at(i) < comparison.error) comparison = {{pairing->errors.at(i)}};
    if (i == pairing->boxes) comparison.agreement = {"detections", pairing->paired, pairing->total};
  }
  return comparisons;
}

double largest_error(const std::vector<Comparison>& comparisons) {
  return std::ranges::max(comparisons, {}, &Comparison::error).error;
}

}  // namespace conrod::tools
