#include "tools/verify/agreement.h"

#include <algorithm>
#include <cmath>

#include "reference/evaluate.h"
#include "tools/verify/detections.h"

namespace conrod::tools {
namespace {

std::optional<Agreement> top_1(const Datum& actual, const Datum& expected) {
  const auto* a = std::get_if<Tensor>(&actual);
  const auto* b = std::get_if<Tensor>(&expected);
  if (a == nullptr || b == nullptr || a->shape() != b->shape() || !is_float(a->dtype()) ||
      !is_float(b->dtype()) || b->rank() < 2) {
    return std::nullopt;
  }
  const int64_t rows = b->shape()[0];
  const int64_t classes = b->shape()[1];
  if (classes < 2 || rows == 0 || rows * classes != b->count()) return std::nullopt;
  const Tensor given = reference::convert(*a, DType::Float64);
  const Tensor wanted = reference::convert(*b, DType::Float64);
  const auto winner = [&](const Tensor& scores, int64_t row) {
    const auto line = scores.values<double>().subspan(row * classes, classes);
    const auto best = std::ranges::max_element(line);
    return std::isnan(*best) ? -1 : best - line.begin();
  };
  Agreement agreement{"top-1", 0, rows};
  for (int64_t row = 0; row < rows; ++row)
    agreement.agreed += winner(given, row) == winner(wanted, row) ? 1 : 0;
  return agreement;
}

}  // namespace

std::vector<Comparison> compare_outputs(const Data& actual, const Data& expected, bool ranked) {
  const std::optional<Pairing> pairing = ranked ? pair_detections(actual, expected) : std::nullopt;
  std::vector<Comparison> comparisons;
  for (size_t i = 0; i < expected.size(); ++i) {
    Comparison& comparison = comparisons.emplace_back(difference(actual[i], expected[i]));
    if (!pairing || !pairing->errors.contains(i)) {
      comparison.agreement = top_1(actual[i], expected[i]);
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
