#include "tools/verify/detections.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/evaluate.h"
#include "tools/verify/difference.h"

namespace conrod::tools {
namespace {

constexpr int64_t kCorners = 4;
constexpr int64_t kRowOfSix = 6;

/// One side's detections: the outputs that have a row for each, in doubles.
struct Table {
  int64_t images = 1;
  int64_t rows = 0;
  std::map<size_t, Tensor> columns;

  std::span<const double> cell(size_t output, int64_t row) const {
    const Tensor& column = columns.at(output);
    const int64_t width = column.count() / (images * rows);
    return column.values<double>().subspan(row * width, width);
  }
};

/// A number in each row.
struct Field {
  size_t output;
  int64_t place = 0;
};

struct Layout {
  size_t boxes;
  std::optional<Field> score;
  std::optional<Field> label;
};

const Tensor* numbers_of(const Datum& datum) {
  const auto* tensor = std::get_if<Tensor>(&datum);
  const bool numeric =
      tensor != nullptr && (is_float(tensor->dtype()) || is_integer(tensor->dtype()));
  return numeric ? tensor : nullptr;
}

bool holds_boxes(const Datum& datum) {
  const Tensor* tensor = numbers_of(datum);
  return tensor != nullptr && is_float(tensor->dtype()) &&
         (tensor->rank() == 2 || tensor->rank() == 3) &&
         (tensor->shape().back() == kCorners || tensor->shape().back() == kRowOfSix);
}

Table table_of(const Data& outputs, size_t boxes) {
  const Shape& shape = std::get<Tensor>(outputs[boxes]).shape();
  const size_t leading = shape.size() - 1;
  Table table{leading == 2 ? shape[0] : 1, shape[leading - 1]};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor* tensor = numbers_of(outputs[i]);
    if (tensor != nullptr && tensor->shape().size() >= leading &&
        std::equal(shape.begin(), shape.end() - 1, tensor->shape().begin())) {
      table.columns[i] = reference::convert(*tensor, DType::Float64);
    }
  }
  return table;
}

/// Whole numbers are classes, and the rest scores.
Layout layout_of(const Table& table, size_t boxes) {
  if (table.columns.at(boxes).shape().back() == kRowOfSix)
    return {boxes, Field{boxes, kCorners}, Field{boxes, kCorners + 1}};
  Layout layout{boxes};
  for (const auto& [output, column] : table.columns) {
    if (output == boxes || column.count() != table.images * table.rows) continue;
    const bool whole =
        std::ranges::all_of(column.values<double>(), [](double x) { return x == std::floor(x); });
    std::optional<Field>& role = whole ? layout.label : layout.score;
    if (!role) role = {output};
  }
  return layout;
}

double read(const Table& table, const std::optional<Field>& field, int64_t row) {
  return field ? table.cell(field->output, row)[field->place] : 1;
}

double overlap(std::span<const double> a, std::span<const double> b) {
  if (std::ranges::equal(a.first(kCorners), b.first(kCorners))) return 1;
  const auto shared_side = [&](int axis) {
    return std::max(0.0, std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]));
  };
  const auto area = [](std::span<const double> box) {
    return (box[2] - box[0]) * (box[3] - box[1]);
  };
  const double shared = shared_side(0) * shared_side(1);
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

/// The rows of `actual`, and of their partners in `expected`.
struct Partners {
  std::vector<int64_t> actual;
  std::vector<int64_t> expected;
};

Partners find_partners(const Table& actual, const Table& expected, const Layout& layout) {
  Partners partners;
  std::vector<bool> taken(actual.images * actual.rows);
  for (int64_t row = 0; row < expected.images * expected.rows; ++row) {
    const int64_t first = row / expected.rows * actual.rows;
    std::optional<int64_t> best;
    double most = std::nextafter(0.5, 0);
    for (int64_t other = first; other < first + actual.rows; ++other) {
      if (taken[other] || read(actual, layout.label, other) != read(expected, layout.label, row))
        continue;
      const double shared =
          overlap(actual.cell(layout.boxes, other), expected.cell(layout.boxes, row));
      if (shared <= most) continue;
      most = shared;
      best = other;
    }
    if (!best) continue;
    taken[*best] = true;
    partners.actual.push_back(*best);
    partners.expected.push_back(row);
  }
  return partners;
}

/// One side's scores, and which of its rows have a partner.
struct Side {
  Side(const Table& all, const Layout& layout, const std::vector<int64_t>& partnered)
      : table(all), paired(all.images * all.rows) {
    for (int64_t row = 0; row < all.images * all.rows; ++row)
      scores.push_back(read(all, layout.score, row));
    for (const int64_t row : partnered) paired[row] = true;
  }

  std::span<const double> scores_in(int64_t image) const {
    return std::span(scores).subspan(image * table.rows, table.rows);
  }

  const Table& table;
  std::vector<bool> paired;
  std::vector<double> scores;
};

/// The score at which a detection may come and go in `image`.
double threshold_in(int64_t image, const Side& a, const Side& b,
                    const std::vector<double>& thresholds) {
  // Where the model states none, the lowest score hints at one only if it is faint.
  constexpr double kFaint = 0.25;
  // Two lists of one length may both be cut after the best so many, unless they are short.
  constexpr int64_t kShortestCut = 10;
  double lowest = INFINITY;
  bool is_cut = a.table.rows == b.table.rows && a.table.rows >= kShortestCut;
  for (const Side* side : {&a, &b}) {
    for (const double score : side->scores_in(image)) {
      if (score > 0) lowest = std::min(lowest, score);
      is_cut &= score > 0;
    }
  }
  if (is_cut) return lowest;
  const auto has_pairs = std::ranges::count(a.paired, true) > 0;
  double threshold = has_pairs ? std::min(lowest, kFaint) : 0;
  for (const double stated : thresholds) {
    if (stated <= lowest) threshold = std::max(threshold, stated);
  }
  return threshold;
}

/// Whether one may have suppressed the other. Boxes with no area are near by their corners.
bool are_near(std::span<const double> a, std::span<const double> b) {
  double size = 0;
  double apart = 0;
  for (int i = 0; i < kCorners; ++i) {
    size = std::max(size, std::abs(a[i]));
    apart = std::max(apart, std::abs(a[i] - b[i]));
  }
  return overlap(a, b) > 0.25 || apart <= 0.02 * size;
}

/// The least change of score that would explain why `row` is missing from `other`: a fall to the
/// threshold, or a lost tie with a row that took its place or suppressed it.
double change_to_vanish(int64_t row, double threshold, const Side& side, const Side& other,
                        size_t boxes) {
  double change = side.scores[row] - threshold;
  const int64_t first = row / side.table.rows * other.table.rows;
  for (int64_t rival = first; rival < first + other.table.rows; ++rival) {
    if (!(other.scores[rival] > 0)) continue;
    const double lead = side.scores[row] - other.scores[rival];
    if (are_near(side.table.cell(boxes, row), other.table.cell(boxes, rival))) {
      change = std::min(change, lead);
    } else if (!other.paired[rival]) {
      change = std::min(change, std::abs(lead));
    }
  }
  return change;
}

/// The weight of the rows that have no partner: together as a share of all scores, or that of one
/// beside the best score, so that a long list does not hide it.
double weight_of_rest(const Side& side, const Side& other, size_t boxes,
                      const std::vector<double>& thresholds) {
  double sum = 0;
  double best = 0;
  double rest = 0;
  double heaviest = 0;
  for (int64_t image = 0; image < side.table.images; ++image) {
    const double threshold = threshold_in(image, side, other, thresholds);
    for (int64_t row = image * side.table.rows; row < (image + 1) * side.table.rows; ++row) {
      const double score = side.scores[row];
      if (std::isnan(score)) return INFINITY;
      sum += std::max(score, 0.0);
      best = std::max(best, score);
      if (side.paired[row] || score <= threshold) continue;
      rest += score - threshold;
      heaviest = std::max(heaviest, change_to_vanish(row, threshold, side, other, boxes));
    }
  }
  return rest > 0 ? std::max(rest / sum, heaviest / best) : 0;
}

double error_among(const Partners& partners, const Table& actual, const Table& expected,
                   size_t output) {
  const auto error_in = [&](size_t first, size_t count) {
    const auto gather = [&](const Table& table, const std::vector<int64_t>& rows) {
      std::vector<double> values;
      for (const int64_t row : rows)
        std::ranges::copy(table.cell(output, row).subspan(first, count),
                          std::back_inserter(values));
      return Tensor::of({std::ssize(values)}, values);
    };
    return difference(gather(actual, partners.actual), gather(expected, partners.expected)).error;
  };
  const double whole = error_in(0, std::dynamic_extent);
  // A score beside a box in pixels would hardly count.
  const bool has_score = !partners.expected.empty() && expected.cell(output, 0).size() == kRowOfSix;
  return has_score ? std::max(whole, error_in(kCorners, 1)) : whole;
}

/// Rows that only fill a list of fixed length have no score.
int64_t count_real(const Table& table, const Layout& layout, const std::vector<int64_t>& rows) {
  return std::ranges::count_if(rows,
                               [&](int64_t row) { return read(table, layout.score, row) > 0; });
}

int64_t count_real(const Table& table, const Layout& layout) {
  std::vector<int64_t> rows(table.images * table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return count_real(table, layout, rows);
}

}  // namespace

std::optional<Pairing> pair_detections(const Data& actual, const Data& expected,
                                       const std::vector<double>& thresholds) {
  // More than this many rows are anchors, which keep their places.
  constexpr int64_t kMostRows = 2000;
  const size_t boxes = std::ranges::find_if(expected, holds_boxes) - expected.begin();
  if (boxes == expected.size() || !holds_boxes(actual[boxes])) return std::nullopt;
  const Table given = table_of(actual, boxes);
  Table wanted = table_of(expected, boxes);
  std::erase_if(wanted.columns,
                [&](const auto& column) { return !given.columns.contains(column.first); });
  const Layout layout = layout_of(wanted, boxes);
  for (const auto& [output, column] : wanted.columns) {
    Shape shape = given.columns.at(output).shape();
    const size_t row_axis = std::get<Tensor>(expected[boxes]).rank() - 2;
    if (row_axis < shape.size()) shape[row_axis] = wanted.rows;
    if (shape != column.shape()) return std::nullopt;
  }
  if (given.images != wanted.images || wanted.rows > kMostRows || (!layout.score && !layout.label))
    return std::nullopt;

  const Partners partners = find_partners(given, wanted, layout);
  Pairing pairing{boxes, count_real(wanted, layout, partners.expected),
                  std::max(count_real(given, layout), count_real(wanted, layout))};
  const Side ours(given, layout, partners.actual);
  const Side theirs(wanted, layout, partners.expected);
  const double unpaired = std::max(weight_of_rest(ours, theirs, boxes, thresholds),
                                   weight_of_rest(theirs, ours, boxes, thresholds));
  for (const auto& [output, column] : wanted.columns) {
    pairing.errors[output] = std::max(unpaired, error_among(partners, given, wanted, output));
  }
  return pairing;
}

}  // namespace conrod::tools
