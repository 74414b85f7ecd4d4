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

/// The weight of the rows that are not among `paired`, as `Pairing::errors` describes it.
double weight_of_rest(const Table& table, const Layout& layout,
                      const std::vector<int64_t>& paired) {
  std::vector<double> scores;
  for (int64_t row = 0; row < table.images * table.rows; ++row)
    scores.push_back(read(table, layout.score, row));
  double lowest = INFINITY;
  double sum = 0;
  for (const double score : scores) {
    if (score > 0) lowest = std::min(lowest, score);
    sum += std::abs(score);
  }
  // With no scores, or with no partner at all, nothing says that a threshold is the cause.
  if (!layout.score || paired.empty()) lowest = 0;
  for (const int64_t row : paired) scores[row] = 0;
  double rest = 0;
  for (const double score : scores) rest += std::max(0.0, score - lowest);
  return std::isnan(sum) ? INFINITY : rest > 0 ? rest / sum : 0;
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

std::optional<Pairing> pair_detections(const Data& actual, const Data& expected) {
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
  if (wanted.rows > kMostRows || (!layout.score && !layout.label)) return std::nullopt;

  const Partners partners = find_partners(given, wanted, layout);
  Pairing pairing{boxes, count_real(wanted, layout, partners.expected),
                  std::max(count_real(given, layout), count_real(wanted, layout))};
  const double unpaired = std::max(weight_of_rest(given, layout, partners.actual),
                                   weight_of_rest(wanted, layout, partners.expected));
  for (const auto& [output, column] : wanted.columns) {
    pairing.errors[output] = std::max(unpaired, error_among(partners, given, wanted, output));
  }
  return pairing;
}

}  // namespace conrod::tools
