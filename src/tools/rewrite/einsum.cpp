// Einsum in the operators of opset 12 that every runtime has.
#include <algorithm>

#include "tools/rewrite/equivalents.h"
#include "tools/rewrite/rules.h"

namespace conrod::tools::rewrite {
namespace {

using Labels = std::string;

/// A tensor with a label for each axis. An ellipsis is spelt as 1, 2, ... from the back.
struct Operand {
  std::string name;
  Labels labels;
  ir::Dims shape;

  int64_t axis(char label) const { return static_cast<int64_t>(labels.find(label)); }
  Shape axes(const Labels& some) const {
    Shape found;
    for (const char label : some) found.push_back(axis(label));
    return found;
  }
  ir::Dims sizes(const Labels& some) const {
    ir::Dims found;
    for (const char label : some) found.push_back(shape[axis(label)]);
    return found;
  }
};

/// Those of `labels` that are among `others`, or with `wanted` false those that are not.
Labels pick(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return (others.find(label) != Labels::npos) != wanted; });
  return labels;
}

Labels without_ellipsis(Labels text, int64_t count) {
  const size_t at = text.find("...");
  if (at == Labels::npos) return text;
  text.erase(at, 3);
  for (int64_t label = 1; label <= count; ++label) text.insert(at, 1, static_cast<char>(label));
  return text;
}

class Speller {
 public:
  explicit Speller(Draft& draft) : draft_(draft) {}

  Operand arranged(const Operand& x, const Labels& labels) {
    return {draft_.transpose(x.name, x.axes(labels)), labels, x.sizes(labels)};
  }

  Operand summed(const Operand& x, const Labels& needed) {
    const Labels kept = pick(x.labels, needed);
    return {draft_.reduce("ReduceSum", x.name, x.axes(pick(x.labels, needed, false)), false), kept,
            x.sizes(kept)};
  }

  Operand product(Operand a, Operand b, const Labels& needed) {
    const Labels shared = pick(a.labels, b.labels);
    const Labels batch = pick(shared, needed);
    const Labels inner = pick(shared, needed, false);
    const Labels rows = pick(a.labels, shared, false);
    const Labels columns = pick(b.labels, shared, false);
    for (const char label : inner) {
      stretch(a, b, label);
      stretch(b, a, label);
    }
    Operand y{.labels = batch + rows + columns};
    for (const char label : y.labels) {
      const auto size = [&](const Operand& x) {
        return x.axis(label) < 0 ? 1 : x.shape[x.axis(label)];
      };
      y.shape.push_back(ir::broadcast(size(a), size(b)));
    }
    // Rows beyond the first count as batch axes, along which the other operand stretches.
    const Labels outer_rows = rows.substr(0, std::max<size_t>(rows.size(), 1) - 1);
    const Labels last_row = rows.substr(outer_rows.size());
    const Labels outer_columns = columns.substr(0, std::max<size_t>(columns.size(), 1) - 1);
    const Labels last_column = columns.substr(outer_columns.size());
    const Labels stack = batch + outer_rows + outer_columns;
    const std::string left = matrices(a, stack, last_row, inner);
    const std::string right = matrices(b, stack, inner, last_column);
    y.name = draft_.add(inner.empty() ? "Mul" : "MatMul", {left, right});
    Shape spare;
    if (last_row.empty()) spare.push_back(std::ssize(stack));
    if (last_column.empty()) spare.push_back(std::ssize(stack) + 1);
    const Labels made = stack + last_row + last_column;
    return {draft_.squeeze(y.name, spare), made, y.sizes(made)};
  }

 private:
  /// Einsum broadcasts an axis that it sums over, and MatMul does not.
  void stretch(Operand& x, const Operand& other, char label) {
    ir::Dim& size = x.shape[x.axis(label)];
    const ir::Dim& wanted = other.shape[other.axis(label)];
    if (size == wanted || wanted == 1 || (size.is_constant() && size != 1)) return;
    Strings parts = {draft_.sizes(other.name, {other.axis(label)})};
    const int64_t later = std::ssize(x.labels) - 1 - x.axis(label);
    if (later > 0) parts.push_back(draft_.ints(Shape(later, 1)));
    x.name = draft_.add("Expand", {x.name, draft_.concat(parts)});
    size = ir::broadcast(size, wanted);
  }

  /// An axis for each of `stack`, then one for all of `rows` and one for all of `columns`.
  std::string matrices(const Operand& x, const Labels& stack, const Labels& rows,
                       const Labels& columns) {
    const Labels own = pick(stack, x.labels);
    std::string name = arranged(x, own + rows + columns).name;
    if (rows.size() > 1 || columns.size() > 1) name = merged(x, name, own, rows, columns);
    Shape missing;
    for (int64_t axis = 0; axis < std::ssize(stack); ++axis) {
      if (x.axis(stack[axis]) < 0) missing.push_back(axis);
    }
    if (rows.empty()) missing.push_back(std::ssize(stack));
    if (columns.empty()) missing.push_back(std::ssize(stack) + 1);
    return draft_.unsqueeze(name, missing);
  }

  /// `arranged`, with one axis for whichever of `rows` and `columns` has several.
  std::string merged(const Operand& x, const std::string& arranged, const Labels& own,
                     const Labels& rows, const Labels& columns) {
    ir::Dims wanted = x.sizes(own);
    for (const Labels& group : {rows, columns}) {
      if (!group.empty()) wanted.push_back(ir::product(x.sizes(group)));
    }
    if (const auto shape = constant_shape(x.sizes(own + rows + columns), wanted)) {
      return draft_.reshape(arranged, *shape);
    }
    Strings parts = {draft_.ints(Shape(own.size(), 0))};
    for (const Labels& group : {rows, columns}) {
      if (group.empty()) continue;
      parts.push_back(draft_.reduce("ReduceProd", draft_.sizes(x.name, x.axes(group)), {0}, true));
    }
    if (own.empty()) parts.erase(parts.begin());
    return draft_.add("Reshape", {arranged, draft_.concat(parts)});
  }

  Draft& draft_;
};

/// Empty if a type is unknown, or if an operand names an axis twice, which takes a diagonal.
std::vector<Operand> parse_operands(const Draft& draft, const onnx::Node& node, std::string text) {
  std::vector<Operand> operands;
  for (const std::string& name : node.inputs) {
    const ir::Type* type = draft.type(name);
    if (type == nullptr) return {};
    const std::string term = text.substr(0, text.find(','));
    text.erase(0, term.size() + 1);
    const Labels labels = without_ellipsis(term, type->rank() + 3 - std::ssize(term));
    if (std::set(labels.begin(), labels.end()).size() != type->shape.size()) return {};
    operands.push_back({name, labels, type->shape});
  }
  return operands;
}

Labels labels_of(std::span<const Operand> operands) {
  return join(operands, "", [](const Operand& operand) { return operand.labels; });
}

/// With no arrow, the ellipsis and then the letters that occur once, in order.
std::string implicit_output(const std::string& equation) {
  std::string once = equation;
  std::erase_if(once, [&](char letter) {
    return letter == ',' || letter == '.' || std::ranges::count(equation, letter) > 1;
  });
  std::ranges::sort(once);
  return "..." + once;
}

}  // namespace

std::string spell_einsum(Draft& draft, const onnx::Node& node) {
  auto equation = attribute<std::string>(node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Operand> operands = parse_operands(draft, node, equation.substr(0, arrow));
  const ir::Type* result = draft.type(node.outputs[0]);
  if (operands.empty() || result == nullptr) return "";
  const std::string term =
      arrow != Labels::npos ? equation.substr(arrow + 2) : implicit_output(equation);
  const Labels output = without_ellipsis(term, result->rank() + 3 - std::ssize(term));

  Speller speller(draft);
  Operand y = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    const Labels needed = output + labels_of(std::span(operands).subspan(i + 1));
    const Operand left = speller.summed(y, needed + operands[i].labels);
    y = speller.product(left, speller.summed(operands[i], needed + left.labels), needed);
  }
  return speller.arranged(speller.summed(y, output), output).name;
}

}  // namespace conrod::tools::rewrite
