#include "engine/pins.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "lower/registry.h"

namespace conrod::engine {
namespace {

bool matches(std::string_view pattern, std::string_view text) {
  size_t at = 0;
  size_t star = std::string_view::npos;
  size_t swallowed = 0;
  for (size_t next = 0; next < text.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      star = at++;
      swallowed = next;
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == text[next])) {
      ++at;
      ++next;
    } else if (star != std::string_view::npos) {
      at = star + 1;
      next = ++swallowed;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

class Matcher {
 public:
  explicit Matcher(const Choices& choices) : choices_(choices), used_(choices.pins.size()) {}

  /// `inherited` is the last pin that matched a node around these, or -1.
  void visit(const std::vector<onnx::Node>& nodes, int inherited) {
    for (int index = 0; index < std::ssize(nodes); ++index) {
      const std::string label = label_of(source_of(nodes, index));
      int last = inherited;
      for (int pin = 0; pin < std::ssize(used_); ++pin) {
        if (!matches(choices_.pins[pin].pattern, label)) continue;
        used_[pin] = true;
        last = std::max(last, pin);
      }
      if (last >= 0 && choices_.pins[last].precision != choices_.settled())
        pinned_[label] = choices_.pins[last].precision;
      for (const auto& [name, attribute] : nodes[index].attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value))
          visit((*body)->nodes, last);
      }
    }
  }

  const Pin* first_unused() const {
    const auto unused = std::ranges::find(used_, false);
    return unused == used_.end() ? nullptr : &choices_.pins[unused - used_.begin()];
  }
  std::map<std::string, std::string> pinned() && { return std::move(pinned_); }

 private:
  const Choices& choices_;
  std::vector<bool> used_;
  std::map<std::string, std::string> pinned_;
};

std::string some_labels(const std::vector<onnx::Node>& nodes) {
  constexpr int kShown = 4;
  std::vector<std::string> labels;
  for (int index = 0; index < std::ssize(nodes) && std::ssize(labels) < kShown; ++index) {
    if (nodes[index].op_type != "Constant") labels.push_back(label_of(source_of(nodes, index)));
  }
  return join(labels, ", ", in_quotes);
}

}  // namespace

std::string label_of(const ir::Source& source) {
  return source.name.empty() ? fmt::format("{}#{}", source.op_type, source.number) : source.name;
}

ir::Source source_of(const std::vector<onnx::Node>& nodes, int index) {
  return {nodes[index].name, lower::operator_name(nodes[index]), index + 1,
          static_cast<int>(nodes.size())};
}

void check_pin(const Pin& pin, const std::string& precision) {
  const bool wider = pin.precision == "fp32" || (precision == "int8" && pin.precision == "fp16");
  CONROD_CHECK(wider || (pin.precision == precision && precision != "best"),
               "{} cannot be pinned to {} when the precision is {}\n"
               "  a pin keeps nodes wider than the rest: build in the narrow precision, and pin "
               "the exceptions to fp32",
               in_quotes(pin.pattern), in_quotes(pin.precision), precision);
}

std::map<std::string, std::string> pinned_nodes(const onnx::Model& model, const Choices& choices) {
  if (choices.pins.empty()) return {};
  for (const Pin& pin : choices.pins) check_pin(pin, choices.precision);
  Matcher matcher(choices);
  matcher.visit(model.graph.nodes, -1);
  if (const Pin* unused = matcher.first_unused()) {
    fail(
        "the pin {} matches no node\n  the first nodes are {}\n"
        "  give a node's whole name, or use * for any text",
        in_quotes(unused->pattern), some_labels(model.graph.nodes));
  }
  return std::move(matcher).pinned();
}

}  // namespace conrod::engine
