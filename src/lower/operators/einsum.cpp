// Einstein summation as views, reductions and matrix products.
#include "base/error.h"
#include "lower/operators/product.h"

namespace conrod::lower {
namespace {

/// A tensor with a label for each axis. Those that an ellipsis stands for are 1, 2, ... from the
/// back, and so cannot be mistaken for letters.
struct Term {
  Expr value;
  std::string labels;

  int axis(char label) const { return static_cast<int>(labels.find(label)); }
};

constexpr int kMostUnnamed = 31;

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

/// Those of `labels` that are, or are not, among `others`.
std::string among(std::string labels, const std::string& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return has(others, label) != wanted; });
  return labels;
}

std::string unnamed_labels(int count) {
  CONROD_CHECK(count >= 0 && count <= kMostUnnamed, "the equation does not fit its inputs' ranks");
  std::string labels;
  while (count > 0) labels += static_cast<char>(count--);
  return labels;
}

std::string expand_ellipsis(std::string text, int count) {
  const size_t at = text.find("...");
  if (at != std::string::npos) text.replace(at, 3, unnamed_labels(count));
  CONROD_CHECK(!has(text, '.'), "the equation has a stray '.'");
  return text;
}

Expr arrange(const Term& term, const std::string& labels) {
  Axes order;
  for (const char label : labels) order.push_back(term.axis(label));
  return transpose(term.value, order);
}

Term take_diagonals(Term term) {
  for (int second = 1; second < std::ssize(term.labels); ++second) {
    const char label = term.labels[second];
    const int first = term.axis(label);
    if (first == second) continue;
    const Dim length = term.value.dim(first);
    const Expr square = merge_axes(move_axis(term.value, second, first + 1), first, first + 2);
    term.value.builder->require(length, Relation::Equal, term.value.dim(second),
                                "a diagonal is taken of sizes {} and {}");
    term.value =
        gather(square, first, iota(*square.builder, length) * size(*square.builder, length + 1));
    term.labels.erase(second--, 1);
  }
  return term;
}

Term sum_all_but(const Term& term, const std::string& needed) {
  Axes axes;
  for (const char label : among(term.labels, needed, false)) axes.push_back(term.axis(label));
  return {drop_axes(reduce(Reduction::Sum, term.value, axes), axes), among(term.labels, needed)};
}

/// An axis of size 1 stretches to match the other operand's.
Term stretch(const Term& term, const Term& other, const std::string& labels) {
  Dims shape = term.value.shape();
  for (const char label : labels) {
    Dim& length = shape[term.axis(label)];
    length = broadcast(length, other.value.dim(other.axis(label)));
  }
  return {broadcast_to(term.value, shape), term.labels};
}

/// The axes of `batch`, then one for all of `rows` and one for all of `columns`.
Expr as_matrices(const Term& term, const std::string& batch, const std::string& rows,
                 const std::string& columns) {
  const Expr x = arrange(term, batch + rows + columns);
  const int middle = x.rank() - static_cast<int>(columns.size());
  return merge_axes(merge_axes(x, middle, x.rank()), static_cast<int>(batch.size()), middle);
}

Term contract(Term a, Term b, const std::string& needed) {
  a = sum_all_but(a, needed + b.labels);
  b = sum_all_but(b, needed + a.labels);
  const std::string shared = among(a.labels, b.labels);
  const std::string batch = among(shared, needed);
  const std::string inner = among(shared, needed, false);
  const std::string rows = among(a.labels, shared, false);
  const std::string columns = among(b.labels, shared, false);
  const Expr left = as_matrices(stretch(a, b, inner), batch, rows, inner);
  const Expr right = as_matrices(stretch(b, a, inner), batch, inner, columns);
  const Expr y = inner.empty() ? left * right : matmul(left, right);
  Dims free;
  for (const char label : rows) free.push_back(a.value.dim(a.axis(label)));
  for (const char label : columns) free.push_back(b.value.dim(b.axis(label)));
  return {replace_axes(y, y.rank() - 2, y.rank(), free), batch + rows + columns};
}

std::vector<Term> parse_terms(const std::string& text, const Exprs& operands) {
  CONROD_CHECK(std::ranges::count(text, ',') + 1 == std::ssize(operands),
               "the equation does not have {} operands", operands.size());
  std::vector<Term> terms;
  size_t start = 0;
  for (const Expr& operand : operands) {
    const std::string part = text.substr(start, text.find(',', start) - start);
    start += part.size() + 1;
    const std::string labels = expand_ellipsis(part, operand.rank() + 3 - int(part.size()));
    CONROD_CHECK(std::ssize(labels) == operand.rank(), "the labels {} do not fit {}",
                 in_quotes(part), operand.type());
    terms.push_back({operand, labels});
  }
  return terms;
}

/// Without an arrow, the output has the labels that occur once, in alphabetical order.
std::string output_labels(const std::optional<std::string>& given, const std::string& all) {
  const std::string unnamed = among(unnamed_labels(kMostUnnamed), all);
  if (given) return expand_ellipsis(*given, static_cast<int>(unnamed.size()));
  std::string once = among(all, unnamed, false);
  std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
  std::ranges::sort(once);
  return unnamed + once;
}

std::string labels_of(const std::vector<Term>& terms, size_t from) {
  std::string labels;
  for (size_t i = from; i < terms.size(); ++i) labels += terms[i].labels;
  return labels;
}

}  // namespace

Expr einsum(std::string equation, const Exprs& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Term> terms = parse_terms(equation.substr(0, arrow), operands);
  const std::string output = output_labels(
      arrow != std::string::npos ? std::optional(equation.substr(arrow + 2)) : std::nullopt,
      labels_of(terms, 0));
  Term result = take_diagonals(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    result = contract(result, take_diagonals(terms[i]), output + labels_of(terms, i + 1));
  }
  CONROD_CHECK(among(output, result.labels) == output, "the output has a label that no input has");
  return arrange(sum_all_but(result, output), output);
}

}  // namespace conrod::lower
