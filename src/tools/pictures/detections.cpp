#include "tools/pictures/detections.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.h"
#include "base/letter_case.h"
#include "reference/evaluate.h"

namespace conrod::tools {
namespace {

using Box = std::array<float, 4>;

constexpr std::array<std::string_view, 3> kOrders = {"xyxy", "yxyx", "cxcywh"};

struct Output {
  std::string name;
  Tensor tensor;

  int64_t size(int axis) const { return tensor.shape()[axis < 0 ? axis + tensor.rank() : axis]; }
  Tensor floats() const { return reference::convert(tensor, DType::Float32); }
  bool is_called(std::string_view word) const {
    return lower_case(name).find(word) != std::string::npos;
  }
};
using Outputs = std::vector<Output>;

/// What the outputs hold, with each box as the model gives it.
struct Candidates {
  std::vector<Detection> all;
  BoxOrder order = BoxOrder::Xyxy;
  bool overlap = false;
  int64_t first_class = 0;
  std::string source;
};

template <class Predicate>
const Output* find(const Outputs& outputs, Predicate predicate) {
  const auto found = std::ranges::find_if(outputs, predicate);
  return found != outputs.end() ? &*found : nullptr;
}

Box box_at(const float* values, int64_t step = 1) {
  return {values[0], values[step], values[2 * step], values[3 * step]};
}

Detection best_of(const Box& box, const float* scores, int64_t count, int64_t step = 1) {
  Detection best = {box, scores[0], 0};
  for (int64_t c = 1; c < count; ++c) {
    if (scores[c * step] > best.score) best = {box, scores[c * step], c};
  }
  return best;
}

/// DETR's last class is "nothing". Its successors have no such class, and score each alone.
void make_probabilities(std::span<float> logits, bool exclusive) {
  const float top = exclusive ? std::ranges::max(logits) : 0;
  float total = 0;
  for (float& x : logits) total += x = exclusive ? std::exp(x - top) : 1 / (1 + std::exp(-x));
  for (float& x : logits) x /= exclusive ? total : 1;
}

/// Scores [batch, boxes, classes], before any suppression.
Candidates from_class_scores(const Output& boxes, const Output& scores, const Labels& labels) {
  const bool are_logits = scores.is_called("logits");
  const int64_t width = scores.size(2);
  const bool exclusive = are_logits && labels.count() != width;
  const Tensor corners = boxes.floats();
  const Tensor values = scores.floats().clone();
  const int64_t boxes_each = boxes.tensor.rank() == 4 ? boxes.size(2) : 1;
  Candidates candidates = {.order = are_logits ? BoxOrder::Cxcywh : BoxOrder::Xyxy,
                           .overlap = !are_logits};
  for (int64_t i = 0; i < scores.size(1); ++i) {
    const std::span<float> row = values.values<float>().subspan(i * width, width);
    if (are_logits) make_probabilities(row, exclusive);
    Detection best = best_of({}, row.data(), exclusive ? width - 1 : width);
    best.box = box_at(corners.data<float>() + (i * boxes_each + best.label % boxes_each) * 4);
    candidates.all.push_back(best);
  }
  candidates.source = fmt::format("{} and {}{}", in_quotes(boxes.name), in_quotes(scores.name),
                                  !are_logits ? ""
                                  : exclusive ? " (by softmax, the last class being none)"
                                              : " (by sigmoid)");
  return candidates;
}

/// A score and a class for each box, and perhaps how many of the boxes count.
Candidates from_lists(const Outputs& outputs, const Output& boxes, const Output& scores,
                      int64_t count) {
  const Output* classes = find(outputs, [&](const Output& each) {
    return (each.is_called("class") || each.is_called("label")) &&
           each.tensor.count() == scores.tensor.count() && &each != &scores;
  });
  if (const Output* number = find(outputs, [](const Output& each) {
        return (each.is_called("num") || each.is_called("count")) && each.tensor.count() > 0;
      })) {
    count = std::min(count, *reference::convert(number->tensor, DType::Int64).data<int64_t>());
  }
  const Tensor corners = boxes.floats();
  const Tensor values = scores.floats();
  const Tensor numbers = classes != nullptr ? reference::convert(classes->tensor, DType::Int64)
                                            : Tensor::zeros(DType::Int64, values.shape());
  Candidates candidates;
  for (int64_t i = 0; i < count; ++i) {
    candidates.all.push_back({box_at(corners.data<float>() + 4 * i), values.data<float>()[i],
                              numbers.data<int64_t>()[i]});
  }
  // These are the names of TensorFlow's detectors, whose classes are floats that count from 1.
  if (boxes.is_called("detection_boxes")) {
    candidates.order = BoxOrder::Yxyx;
    candidates.first_class = classes != nullptr && is_float(classes->tensor.dtype()) ? 1 : 0;
  }
  candidates.source = fmt::format("{} and {}", in_quotes(boxes.name), in_quotes(scores.name));
  return candidates;
}

std::optional<Candidates> from_named_outputs(const Outputs& outputs, const Labels& labels) {
  const Output* boxes = find(outputs, [](const Output& each) {
    return each.is_called("box") && !each.is_called("raw") && each.tensor.rank() >= 2 &&
           each.size(-1) == 4;
  });
  if (boxes == nullptr) return std::nullopt;
  const int64_t batch = boxes->tensor.rank() == 2 ? 1 : boxes->size(0);
  const int64_t count = boxes->size(boxes->tensor.rank() == 2 ? 0 : 1);
  const auto is_score = [](const Output& each) {
    return each.is_called("score") || each.is_called("conf") || each.is_called("logits");
  };
  if (const Output* scores = find(outputs, [&](const Output& each) {
        return is_score(each) && each.tensor.count() == batch * count && !each.is_called("logits");
      })) {
    return from_lists(outputs, *boxes, *scores, batch > 0 ? count : 0);
  }
  const Output* scores = find(outputs, [&](const Output& each) {
    return is_score(each) && each.tensor.rank() == 3 && each.size(1) == count &&
           each.tensor.count() > 0 && each.size(0) == batch;
  });
  return scores != nullptr ? std::optional(from_class_scores(*boxes, *scores, labels))
                           : std::nullopt;
}

/// Rows of corners, a score and a class.
std::optional<Candidates> from_finished_rows(const Output& table, const Size& input) {
  // YOLOv5 for one class also has six columns: three rows for each cell of three grids.
  const int64_t cells = input.height * input.width * (16 + 4 + 1) / 1024;
  if (table.size(2) != 6 || table.size(1) == 3 * cells) return std::nullopt;
  const Tensor values = table.floats();
  Candidates candidates = {.source = in_quotes(table.name)};
  for (int64_t i = 0; i < table.size(1); ++i) {
    const float* row = values.data<float>() + 6 * i;
    if (row[5] != std::floor(row[5]) || std::abs(row[5]) > 1e9) return std::nullopt;
    candidates.all.push_back({box_at(row), row[4], static_cast<int64_t>(row[5])});
  }
  return candidates;
}

/// From YOLOv8 on, a column has a box and the classes' scores. Before, a row has those and, between
/// them, a score for there being an object at all. Masks and key points come after the classes.
std::optional<Candidates> from_yolo(const Outputs& outputs, const Output& table,
                                    const Labels& labels) {
  const bool in_columns = table.size(1) < table.size(2);
  const int64_t count = table.size(in_columns ? 2 : 1);
  const int64_t width = table.size(in_columns ? 1 : 2);
  const int64_t first = in_columns || labels.count() == width - 4 ? 4 : 5;
  const Output* masks = find(outputs, [](const Output& each) { return each.tensor.rank() == 4; });
  const int64_t room = width - first - (masks != nullptr ? masks->size(1) : 0);
  if (room < 1) return std::nullopt;
  const int64_t classes = labels.empty() ? room : labels.count();
  CONROD_CHECK(classes <= room, "there are {} labels, and {} {} has room for {} classes", classes,
               in_quotes(table.name), table.tensor, room);
  const Tensor values = table.floats();
  const int64_t step = in_columns ? count : 1;
  Candidates candidates = {.order = BoxOrder::Cxcywh, .overlap = true};
  for (int64_t i = 0; i < count; ++i) {
    const float* item = values.data<float>() + (in_columns ? i : i * width);
    Detection best = best_of(box_at(item, step), item + first * step, classes, step);
    if (first == 5) best.score *= item[4];
    if (best.score < 0 || best.score > 1.001) return std::nullopt;
    candidates.all.push_back(best);
  }
  candidates.source =
      fmt::format("{} (as {}'s, with {} of {} possible classes)", in_quotes(table.name),
                  first == 4 ? "YOLOv8" : "YOLOv5", classes, room);
  return candidates;
}

std::optional<Candidates> candidates_in(const Outputs& outputs, const Size& input,
                                        const Labels& labels) {
  if (auto named = from_named_outputs(outputs, labels)) return named;
  const Output* table = find(outputs, [](const Output& each) {
    return each.tensor.rank() == 3 && each.size(0) > 0 && is_float(each.tensor.dtype());
  });
  if (table == nullptr) return std::nullopt;
  if (auto finished = from_finished_rows(*table, input)) return finished;
  return from_yolo(outputs, *table, labels);
}

Box corners_of(const Box& box, BoxOrder order) {
  const auto [a, b, c, d] = box;
  if (order == BoxOrder::Cxcywh) return {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
  return order == BoxOrder::Yxyx ? Box{b, a, d, c} : box;
}

float shared_part(const Box& a, const Box& b) {
  const auto area = [](const Box& box) {
    return std::max(box[2] - box[0], 0.F) * std::max(box[3] - box[1], 0.F);
  };
  const float both = area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return both / (area(a) + area(b) - both);
}

std::vector<Detection> without_overlaps(const std::vector<Detection>& best_first) {
  constexpr float kMostShared = 0.45F;
  constexpr size_t kMostKept = 300;
  std::vector<Detection> kept;
  for (const Detection& each : best_first) {
    const auto hides = [&](const Detection& other) {
      return other.label == each.label && shared_part(other.box, each.box) > kMostShared;
    };
    if (kept.size() < kMostKept && std::ranges::none_of(kept, hides)) kept.push_back(each);
  }
  return kept;
}

}  // namespace

BoxOrder box_order_named(std::string_view name) {
  const auto* found = std::ranges::find(kOrders, name);
  CONROD_CHECK(found != kOrders.end(), "{} is not an order of a box's numbers\n  give one of {}",
               in_quotes(name), join(kOrders, ", "));
  return static_cast<BoxOrder>(found - kOrders.begin());
}

std::optional<Detections> read_detections(const std::vector<engine::Port>& ports,
                                          const Data& outputs, const Size& input,
                                          const Labels& labels, const DetectionOptions& options) {
  Outputs named;
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&outputs[i]);
    if (tensor != nullptr && (is_float(tensor->dtype()) || is_integer(tensor->dtype()))) {
      named.push_back({ports[i].name, *tensor});
    }
  }
  const std::optional<Candidates> candidates = candidates_in(named, input, labels);
  if (!candidates) return std::nullopt;

  const BoxOrder order = options.order.value_or(candidates->order);
  std::vector<Detection> found;
  for (const Detection& each : candidates->all) {
    const bool counts = each.score >= options.threshold && each.label >= 0;
    const auto is_finite = [](float x) { return std::isfinite(x); };
    CONROD_CHECK(!std::isnan(each.score) && (!counts || std::ranges::all_of(each.box, is_finite)),
                 "{} are not all finite\n  conrod verify finds the node that goes wrong",
                 candidates->source);
    if (counts) found.push_back({corners_of(each.box, order), each.score, each.label});
  }
  // Unclipped boxes reach somewhat beyond the picture.
  constexpr float kLargestShare = 3;
  if (std::ranges::all_of(found,
                          [](auto& each) { return std::ranges::max(each.box) < kLargestShare; })) {
    for (Detection& each : found) {
      for (size_t i = 0; i < 4; ++i) each.box[i] *= i % 2 == 0 ? input.width : input.height;
    }
  }
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  return Detections{candidates->overlap ? without_overlaps(found) : found, candidates->first_class,
                    fmt::format("detections are read from {}, with boxes as {}", candidates->source,
                                kOrders.at(static_cast<size_t>(order)))};
}

}  // namespace conrod::tools
