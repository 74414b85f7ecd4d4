#include "tools/pictures/narrator.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/letter_case.h"
#include "base/report.h"
#include "reference/evaluate.h"
#include "tools/pictures/slot.h"
#include "tools/preprocess/geometry.h"
#include "tools/preprocess/settle.h"
#include "tools/present.h"

namespace conrod::tools {
namespace {

/// How the model saw a sample's frames.
struct View {
  Span<int64_t> rows;
  Span<int64_t> columns;
  /// How many times the batch holds them.
  int64_t copies = 1;
};

std::optional<View> view_of(const engine::Signature& signature, const Sample& sample) {
  std::optional<View> plain;
  for (int i = 0; i < std::ssize(sample.inputs); ++i) {
    const auto* tensor = std::get_if<Tensor>(&sample.inputs[i]);
    if (tensor == nullptr) continue;
    const Shape& shape = tensor->shape();
    if (const std::optional<Slot> slot = slot_of(signature, i)) {
      const std::array sides = {shape.end()[-3], shape.end()[-2]};
      if (tensor->count() == 0) continue;
      return View{span_of(slot->recipe, sides, 0), span_of(slot->recipe, sides, 1),
                  sample.picture ? slot->copies : 1};
    }
    if (const std::string layout = guess_layout(shape); !plain && !layout.empty()) {
      const int64_t height = shape[layout.find('h')];
      const int64_t width = shape[layout.find('w')];
      plain = {{height, height, 0, height}, {width, width, 0, width}};
    }
  }
  return plain;
}

float in_frame(float place, const Span<int64_t>& span) {
  const auto length = static_cast<float>(span.from);
  return std::clamp((place + span.offset) * length / span.scaled, 0.F, length);
}

/// The first output that is [batch, classes], axes of length 1 aside.
const Tensor* class_scores(const Data& outputs, int64_t classes) {
  for (const Datum& output : outputs) {
    const auto* tensor = std::get_if<Tensor>(&output);
    if (tensor == nullptr || !is_float(tensor->dtype()) || tensor->rank() == 0) continue;
    const Shape each(tensor->shape().begin() + (tensor->rank() > 1 ? 1 : 0), tensor->shape().end());
    if (element_count(each) == classes && std::ranges::max(each) == classes) return tensor;
  }
  return nullptr;
}

/// Scores that are not probabilities yet are taken for logits.
std::vector<float> probabilities(std::span<const float> scores) {
  CONROD_CHECK(std::ranges::all_of(scores, [](float x) { return x < INFINITY; }),
               "the classes' scores are not all finite\n"
               "  conrod verify finds the node that goes wrong");
  std::vector<float> shares(scores.begin(), scores.end());
  const auto [low, high] = std::ranges::minmax(scores);
  if (low >= 0 && high <= 1) return shares;
  if (shares.size() == 1) return {1 / (1 + std::exp(-high))};
  float total = 0;
  for (float& x : shares) total += x = std::exp(x - high);
  for (float& x : shares) x /= total;
  return shares;
}

/// Whether a plain list has a line for class 0, which a detector that counts from 1 never gives.
bool names_background(const Labels& labels) {
  const std::string first = lower_case(labels.names.begin()->second);
  return first.find("background") != std::string::npos || first.starts_with("unlabel") ||
         first == "???" || first == "n/a" || first == "bg";
}

bool is_named_for(const engine::Port& port, std::string_view word) {
  return lower_case(port.name).find(word) != std::string::npos;
}
bool is_named_for_boxes(const engine::Port& port) { return is_named_for(port, "box"); }

/// Whether a model whose labels run from 1 to `last` counts its classes from 0 all the same. Only
/// a detector that names its outputs may give the labels' own numbers.
bool counts_from_0(const engine::Signature& signature, const Data& outputs, int64_t last) {
  if (std::ranges::none_of(signature.outputs(), is_named_for_boxes))
    return class_scores(outputs, last + 1) == nullptr;
  bool has_a_score_each = false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const engine::Port& port = signature.outputs()[i];
    const auto* tensor = std::get_if<Tensor>(&outputs[i]);
    if (tensor == nullptr || is_named_for_boxes(port)) continue;
    if (tensor->rank() < 3 && (is_named_for(port, "class") || is_named_for(port, "label")))
      return false;
    // DETR's last logit stands for no object.
    const int64_t most = is_named_for(port, "logits") ? last + 1 : last;
    has_a_score_each |=
        tensor->rank() == 3 && tensor->shape()[2] >= last && tensor->shape()[2] <= most;
  }
  return has_a_score_each;
}

}  // namespace

void Narrator::fit_numbering(const engine::Signature& signature, const Data& outputs) {
  const auto count = static_cast<int64_t>(labels_.names.size());
  const bool from_1 = !labels_.names.contains(0) && labels_.count() == count + 1;
  if (!from_1 || !counts_from_0(signature, outputs, count)) return;
  note("the labels count from 1 and the model from 0, so label 1 is taken for class 0");
  std::map<int64_t, std::string> names;
  for (auto& [number, name] : labels_.names) names[number - 1] = std::move(name);
  labels_.names = std::move(names);
}

std::string Narrator::name_of(int64_t label, int64_t first_class) const {
  const auto found = labels_.names.find(label - first_class);
  return found != labels_.names.end() ? found->second : fmt::format("class {}", label);
}

std::string Narrator::top_classes(const Tensor& scores, int64_t copies) const {
  constexpr int64_t kShown = 5;
  const int64_t classes = labels_.count();
  const int64_t rows = (scores.count() / classes + copies - 1) / copies;
  const Tensor values = reference::convert(scores, DType::Float32);
  std::string text;
  for (int64_t row = 0; row < rows; ++row) {
    const auto shares = probabilities(values.values<float>().subspan(row * classes, classes));
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t c) { return shares[c]; });
    if (rows > 1) text += fmt::format("item {}\n", row);
    for (const int64_t c : std::span(order).first(std::min(kShown, classes))) {
      text += fmt::format("{:7.1f}%  {}\n", 100 * shares[c], printable(name_of(c, 0)));
    }
  }
  return text;
}

Account Narrator::tell(const engine::Signature& signature, const Sample& sample,
                       const Data& outputs) {
  const std::optional<View> view = view_of(signature, sample);
  const bool has_boxes = std::ranges::any_of(signature.outputs(), is_named_for_boxes);
  fit_numbering(signature, outputs);
  const Tensor* scores = labels_.empty() ? nullptr : class_scores(outputs, labels_.count());
  const auto classified = [&] { return Account{top_classes(*scores, view ? view->copies : 1)}; };
  if (scores != nullptr && !needs_detections_ && !has_boxes) return classified();

  const std::optional<Detections> detections =
      view ? read_detections(signature.outputs(), outputs, {view->rows.to, view->columns.to},
                             labels_, options_)
           : std::nullopt;
  if (!detections) {
    CONROD_CHECK(!needs_detections_,
                 "the outputs are not those of a detector that Conrod knows\n  the outputs: {}\n"
                 "  name them boxes, scores and labels, or write them to a file with -o",
                 list_types(signature.outputs(), outputs));
    CONROD_CHECK(scores != nullptr,
                 "there are {} labels, and no output has that many classes\n  the outputs: {}\n"
                 "  check the labels for a missing background class, or a heading",
                 labels_.count(), list_types(signature.outputs(), outputs));
    return classified();
  }
  const bool shifts = !labels_.empty() && !labels_.numbered && !names_background(labels_);
  const int64_t first_class = shifts ? detections->first_class : 0;
  if (!std::exchange(has_noted_, true)) {
    note(fmt::format("{}{}{}", detections->reading, sample.picture ? "" : ", for the first item",
                     first_class > 0 ? "; the first label is taken for class 1" : ""));
  }
  Account account;
  for (Detection each : detections->found) {
    auto& box = each.box;
    for (size_t i = 0; i < 4; ++i)
      box[i] = in_frame(box[i], i % 2 == 0 ? view->columns : view->rows);
    const Mark& mark = account.marks.emplace_back(Mark{each, name_of(each.label, first_class)});
    account.text +=
        fmt::format("{:7.1f}%  {}  from {:.0f},{:.0f} to {:.0f},{:.0f}\n", 100 * each.score,
                    printable(mark.name), box[0], box[1], box[2], box[3]);
  }
  if (account.marks.empty())
    account.text = fmt::format("  nothing scores {} or more\n", options_.threshold);
  return account;
}

}  // namespace conrod::tools
