#include "ir/dim.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "base/limits.h"

namespace conrod::ir {
namespace {

// Interval arithmetic, in which the two extreme integers are infinite.

bool is_infinite(int64_t x) { return x == INT64_MIN || x == INT64_MAX; }

int64_t saturating_mul(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (!is_infinite(a) && !is_infinite(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  if (a == unbounded || b == unbounded) return unbounded;
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? INT64_MIN : INT64_MAX;
}

Interval operator+(Interval a, Interval b) {
  return {add_bounds(a.low, b.low, INT64_MIN), add_bounds(a.high, b.high, INT64_MAX)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({saturating_mul(a.low, b.low), saturating_mul(a.low, b.high),
                   saturating_mul(a.high, b.low), saturating_mul(a.high, b.high)});
  return {low, high};
}

Interval quotient_bounds(Interval a, Interval b) {
  if (b.low < 0) return {};
  if (b.low != b.high) return {std::min<int64_t>(a.low, 0), std::max<int64_t>(a.high, 0)};
  const auto divide = [&](int64_t x) { return is_infinite(x) ? x : floor_div(x, b.low); };
  return {divide(a.low), divide(a.high)};
}

int64_t safe_gcd(int64_t a, int64_t b) {
  return a == INT64_MIN || b == INT64_MIN ? 1 : std::gcd(a, b);
}

// Planning multiplies and adds the sizes that lowering let through, so it needs more room.
constexpr int64_t kLongestFormula = 32 * limits::kFormulaLength;
constexpr int kDeepestFormula = 2 * limits::kFormulaDepth;
constexpr size_t kMostTerms = limits::kFormulaLength / 2;

void expect_manageable(bool is_manageable) {
  if (is_manageable) return;
  throw Intricate("the formula for a size grows too long\n  give the model's inputs fixed sizes");
}

}  // namespace

/// How large a formula is, written out.
struct Extent {
  int64_t length = 1;
  int depth = 0;
};

struct Dim::Atom {
  enum class Kind : uint8_t { Symbol, Quotient, Min, Max, Broadcast };
  Kind kind;
  std::string name;
  Dim a;
  Dim b;
  Interval bounds;
  /// The digest of its structure. Atoms are ordered and compared by it, in constant time.
  std::string key;
  Extent extent;
};

struct Dim::Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;
};

struct Dim::Algebra {
  using Kind = Atom::Kind;
  using Factor = std::shared_ptr<const Atom>;
  using Terms = std::vector<Term>;

  static bool precedes(const Factor& a, const Factor& b) { return a->key < b->key; }
  static bool same_factors(const Term& a, const Term& b) {
    return std::ranges::equal(a.factors, b.factors,
                              [](const Factor& x, const Factor& y) { return x->key == y->key; });
  }

  static const Terms& terms(const Dim& dim) {
    static const Terms none;
    return dim.terms_ ? *dim.terms_ : none;
  }

  /// The terms, and the constant as one with no factors.
  static Terms all_terms(const Dim& dim) {
    Terms all = terms(dim);
    if (dim.constant_ != 0) all.push_back({dim.constant_, {}});
    return all;
  }

  static Extent extent(const Dim& dim) {
    Extent whole;
    for (const Term& term : terms(dim)) {
      ++whole.length;
      for (const Factor& factor : term.factors) {
        whole.length += factor->extent.length;
        whole.depth = std::max(whole.depth, factor->extent.depth);
      }
    }
    return whole;
  }

  static Dim sum(Terms terms) {
    std::ranges::sort(terms, [](const Term& a, const Term& b) {
      return std::ranges::lexicographical_compare(a.factors, b.factors, precedes);
    });
    Dim result;
    Terms merged;
    for (Term& term : terms) {
      if (term.factors.empty()) {
        result.constant_ = checked_add(result.constant_, term.coefficient);
      } else if (!merged.empty() && same_factors(merged.back(), term)) {
        merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
      } else {
        merged.push_back(std::move(term));
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (merged.empty()) return result;
    result.terms_ = std::make_shared<const Terms>(std::move(merged));
    const Extent whole = extent(result);
    expect_manageable(whole.length <= kLongestFormula && whole.depth <= kDeepestFormula &&
                      result.terms_->size() <= kMostTerms);
    return result;
  }

  static std::string key(const Dim& dim) {
    std::string text = std::to_string(dim.constant_);
    for (const Term& term : terms(dim)) {
      text += fmt::format("+{}", term.coefficient);
      for (const Factor& factor : term.factors) text += "*" + factor->key;
    }
    return text;
  }

  static Dim from(Atom atom) {
    if (atom.bounds.low == atom.bounds.high) return atom.bounds.low;
    return sum({{1, {std::make_shared<const Atom>(std::move(atom))}}});
  }

  static Dim combine(Kind kind, Dim a, Dim b, Interval bounds) {
    std::array keys = {key(a), key(b)};
    if (kind != Kind::Quotient && keys[1] < keys[0]) {
      std::swap(a, b);
      std::swap(keys[0], keys[1]);
    }
    std::string identity = digest(fmt::format("{} {} {}", int(kind), keys[0], keys[1]));
    const Extent x = extent(a);
    const Extent y = extent(b);
    const Extent both = {x.length + y.length, std::max(x.depth, y.depth) + 1};
    return from({kind, "", std::move(a), std::move(b), bounds, std::move(identity), both});
  }

  /// The atom that `dim` is, give or take a constant, if it is of this kind.
  static const Atom* shifted_atom(const Dim& dim, Kind kind) {
    if (terms(dim).size() != 1) return nullptr;
    const Term& term = terms(dim)[0];
    const bool lone = term.coefficient == 1 && term.factors.size() == 1;
    return lone && term.factors[0]->kind == kind ? term.factors[0].get() : nullptr;
  }

  static const Atom* atom(const Dim& dim, Kind kind) {
    return dim.constant_ == 0 ? shifted_atom(dim, kind) : nullptr;
  }

  /// A term that is a multiple of a minimum or a maximum, as `line + weight * max(kink, 0)`.
  struct Bend {
    Dim line;
    int64_t weight;
    Dim kink;
  };

  static bool bends(const Term& term) {
    const Atom& atom = *term.factors[0];
    const auto is_modest = [](const Dim& d) { return d.constant_ / kMaxSize == 0; };
    return term.factors.size() == 1 && (atom.kind == Kind::Min || atom.kind == Kind::Max) &&
           is_modest(atom.a) && is_modest(atom.b) && is_modest(term.coefficient);
  }

  static Bend bend_of(const Term& term) {
    const Atom& atom = *term.factors[0];
    const int64_t times = term.coefficient;
    return atom.kind == Kind::Max ? Bend{atom.b * times, times, atom.a - atom.b}
                                  : Bend{atom.a * times, -times, atom.a - atom.b};
  }

  /// Cancels two terms that bend at one place in opposite ways. They arise when a tensor is cropped
  /// or padded to a fixed size: n - max(n - 5, 0) + max(5 - n, 0) is 5.
  static Dim straighten(const Dim& dim) {
    constexpr int64_t kMostBends = 256;
    const Terms& all = terms(dim);
    const int64_t count = std::ranges::count_if(all, bends);
    if (count < 2 || count > kMostBends) return dim;
    std::vector<std::pair<size_t, Bend>> bent;
    for (size_t i = 0; i < all.size(); ++i) {
      if (bends(all[i])) bent.emplace_back(i, bend_of(all[i]));
    }
    for (const auto& [i, x] : bent) {
      const Dim mirrored = -x.kink;
      for (const auto& [j, y] : bent) {
        if (j <= i || x.weight != -y.weight || (x.kink != y.kink && mirrored != y.kink)) continue;
        Terms rest = all_terms(dim);
        rest.erase(rest.begin() + std::ptrdiff_t(j));
        rest.erase(rest.begin() + std::ptrdiff_t(i));
        return sum(std::move(rest)) + x.line + y.line + (x.kink == y.kink ? 0 : x.kink * x.weight);
      }
    }
    return dim;
  }

  static Dim divide_by_constant(const Dim& a, int64_t divisor) {
    Terms whole = {{floor_div(a.constant_, divisor), {}}};
    const int64_t left_over = a.constant_ % divisor;
    Terms parts = {{left_over < 0 ? left_over + divisor : left_over, {}}};
    int64_t common = divisor;
    for (const Term& term : terms(a)) {
      if (term.coefficient % divisor == 0) {
        whole.push_back({term.coefficient / divisor, term.factors});
      } else {
        parts.push_back(term);
        common = safe_gcd(common, term.coefficient);
      }
    }
    for (Term& term : parts) term.coefficient = floor_div(term.coefficient, common);
    divisor /= common;
    const Dim rest = sum(std::move(parts));
    // (x/c + k)/d is (x + k*c)/(c*d), which keeps a chain of strided layers shallow.
    const Atom* inner = shifted_atom(rest, Kind::Quotient);
    if (inner != nullptr && inner->b.is_constant() && inner->b.constant_ < kMaxSize / divisor) {
      return sum(std::move(whole)) + (inner->a + inner->b * rest.constant_) / (inner->b * divisor);
    }
    const Interval bounds = quotient_bounds(rest.bounds(), {divisor, divisor});
    return sum(std::move(whole)) + combine(Kind::Quotient, rest, divisor, bounds);
  }

  static std::optional<Term> divide_term(const Term& term, const Term& divisor) {
    if (term.coefficient == INT64_MIN || term.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(term.factors, divisor.factors, precedes)) {
      return std::nullopt;
    }
    Term quotient{term.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(term.factors, divisor.factors, std::back_inserter(quotient.factors),
                                precedes);
    return quotient;
  }

  /// Long division of polynomials, if it leaves nothing over.
  static std::optional<Dim> divide_exactly(Dim a, const Dim& b) {
    const auto leading = [](const Dim& dim) {
      return std::ranges::max(all_terms(dim), {}, [](const Term& t) { return t.factors.size(); });
    };
    constexpr int kMostSteps = 64;
    Dim quotient;
    for (int step = 0; step < kMostSteps && a != 0; ++step) {
      const std::optional<Term> part = divide_term(leading(a), leading(b));
      if (!part) return std::nullopt;
      quotient = quotient + sum({*part});
      a = a - sum({*part}) * b;
    }
    return a == 0 ? std::optional(quotient) : std::nullopt;
  }

  /// Cancels the symbols that a one-term divisor shares with every term of `a`.
  static std::optional<Dim> cancel(const Dim& a, const Dim& b) {
    if (b.constant_ != 0 || terms(b).size() != 1) return std::nullopt;
    const Term& divisor = terms(b)[0];
    const std::optional<Dim> rest = divide_exactly(a, sum({{1, divisor.factors}}));
    return rest ? std::optional(*rest / divisor.coefficient) : std::nullopt;
  }

  template <class OfSymbol>
  static Dim fold(const Dim& dim, const OfSymbol& of_symbol) {
    Dim total = dim.constant_;
    for (const Term& term : terms(dim)) {
      Dim part = term.coefficient;
      for (const Factor& factor : term.factors) part = part * fold_atom(*factor, of_symbol);
      total = total + part;
    }
    return total;
  }

  template <class OfSymbol>
  static Dim fold_atom(const Atom& atom, const OfSymbol& of_symbol) {
    if (atom.kind == Kind::Symbol) return of_symbol(atom);
    const Dim a = fold(atom.a, of_symbol);
    const Dim b = fold(atom.b, of_symbol);
    switch (atom.kind) {
      case Kind::Quotient: return a / b;
      case Kind::Min: return min(a, b);
      case Kind::Max: return max(a, b);
      default: return broadcast(a, b);
    }
  }

  static std::string text(const Atom& atom) {
    const auto operand = [](const Dim& dim) {
      const bool plain = dim.is_constant() || dim.symbol_name() != nullptr;
      return plain ? to_string(dim) : fmt::format("({})", dim);
    };
    switch (atom.kind) {
      case Kind::Symbol: return printable(atom.name);
      case Kind::Quotient: return fmt::format("({}/{})", operand(atom.a), operand(atom.b));
      case Kind::Min: return fmt::format("min({},{})", atom.a, atom.b);
      case Kind::Max: return fmt::format("max({},{})", atom.a, atom.b);
      default: return fmt::format("broadcast({},{})", atom.a, atom.b);
    }
  }

  /// Products of two such sizes' coefficients cannot overflow.
  static bool is_modest(const Dim& dim) {
    const auto modest = [](int64_t x) { return x > -(1 << 30) && x < 1 << 30; };
    return modest(dim.constant_) && std::ranges::all_of(terms(dim), modest, &Term::coefficient);
  }

  /// `x > 0`, by taking up to `steps` quotients as their dividends less a remainder. This is what
  /// shows that a size is no more than itself rounded up.
  static bool is_positive(const Dim& x, int steps) {
    if (x.bounds().low > 0) return true;
    if (steps == 0 || terms(x).size() < 2 || !is_modest(x)) return false;
    for (const Term& term : terms(x)) {
      const Atom& quotient = *term.factors[0];
      if (term.factors.size() > 1 || quotient.kind != Kind::Quotient || !quotient.b.is_constant() ||
          !is_modest(quotient.a) || !is_modest(quotient.b)) {
        continue;
      }
      const Dim worst = term.coefficient > 0 ? quotient.a - quotient.b + 1 : quotient.a;
      return is_positive((x - sum({term})) * quotient.b + worst * term.coefficient, steps - 1);
    }
    return false;
  }

  /// `a <= b`, looking into minima and maxima for `depth` levels.
  static bool at_most(const Dim& a, const Dim& b, int depth) {
    if (a.is_constant() && b.is_constant()) return a.constant_ <= b.constant_;
    const Interval x = a.bounds();
    const Interval y = b.bounds();
    if ((x.high <= y.low && x.high != INT64_MAX) || b == INT64_MAX || a == INT64_MIN) return true;
    const auto huge = [](const Dim& d) { return d.constant_ > kHuge || d.constant_ < -kHuge; };
    if (huge(a) || huge(b)) return false;
    if (is_positive(b - a + 1, 4)) return true;
    if (depth == 0) return false;
    const auto below = [&](const Dim& side) { return at_most(side + a.constant_, b, depth - 1); };
    const auto above = [&](const Dim& side) { return at_most(a, side + b.constant_, depth - 1); };
    const Atom* atom = nullptr;
    return ((atom = shifted_atom(a, Kind::Min)) && (below(atom->a) || below(atom->b))) ||
           ((atom = shifted_atom(a, Kind::Max)) && below(atom->a) && below(atom->b)) ||
           ((atom = shifted_atom(b, Kind::Max)) && (above(atom->a) || above(atom->b))) ||
           ((atom = shifted_atom(b, Kind::Min)) && above(atom->a) && above(atom->b));
  }

  /// Whether `part` is min(whole, x) for an x above 0, and so is 1 wherever `whole` is.
  static bool is_capped(const Dim& part, const Dim& whole) {
    const Atom* least = atom(part, Kind::Min);
    return least != nullptr && ((least->a == whole && least->b.bounds().low > 0) ||
                                (least->b == whole && least->a.bounds().low > 0));
  }

  static bool absorbs(const Dim& wide, const Dim& part) {
    const Atom* inner = atom(wide, Kind::Broadcast);
    return wide == part || is_capped(part, wide) ||
           (inner != nullptr && (absorbs(inner->a, part) || absorbs(inner->b, part)));
  }

  static constexpr int64_t kHuge = int64_t{1} << 61;
};

Dim Dim::symbol(std::string name, Interval bounds) {
  std::string key = " " + name;
  return Algebra::from({Atom::Kind::Symbol, std::move(name), 0, 0, bounds, std::move(key)});
}

int64_t Dim::value() const {
  CONROD_CHECK(is_constant(), "the size {} is not known until the model runs", *this);
  return constant_;
}

const std::string* Dim::symbol_name() const {
  const Atom* atom = Algebra::atom(*this, Atom::Kind::Symbol);
  return atom != nullptr ? &atom->name : nullptr;
}

Interval Dim::bounds() const {
  Interval total = {constant_, constant_};
  for (const Term& term : Algebra::terms(*this)) {
    Interval part = {term.coefficient, term.coefficient};
    for (const auto& factor : term.factors) part = part * factor->bounds;
    total = total + part;
  }
  return total;
}

int64_t Dim::known_divisor() const {
  int64_t divisor = safe_gcd(constant_, 0);
  for (const Term& term : Algebra::terms(*this)) divisor = safe_gcd(divisor, term.coefficient);
  return divisor;
}

void Dim::collect_symbols(Symbols& symbols) const {
  for (const Term& term : Algebra::terms(*this)) {
    for (const auto& factor : term.factors) {
      if (factor->kind == Atom::Kind::Symbol) symbols.insert(factor->name);
      factor->a.collect_symbols(symbols);
      factor->b.collect_symbols(symbols);
    }
  }
}

bool Dim::is_intricate() const {
  // Multiplied out, the powers of a remainder are huge terms that cancel, and they overflow.
  constexpr size_t kMostCancellingFactors = 6;
  const auto cancels = [](const Term& term) {
    return term.coefficient < 0 && term.factors.size() > kMostCancellingFactors;
  };
  const Extent whole = Algebra::extent(*this);
  return whole.length > limits::kFormulaLength || whole.depth > limits::kFormulaDepth ||
         std::ranges::any_of(Algebra::terms(*this), cancels);
}

std::optional<Dim::Operation> Dim::operation() const {
  using Kind = Operation::Kind;
  if (is_constant()) return std::nullopt;
  Algebra::Terms terms = Algebra::all_terms(*this);
  Term last = std::move(terms.back());
  terms.pop_back();
  if (!terms.empty()) return {{Kind::Sum, Algebra::sum(std::move(terms)), Algebra::sum({last})}};
  const Algebra::Factor factor = std::move(last.factors.back());
  last.factors.pop_back();
  if (last.coefficient != 1 || !last.factors.empty())
    return {{Kind::Product, Algebra::sum({{1, {factor}}}), Algebra::sum({last})}};
  switch (factor->kind) {
    case Atom::Kind::Symbol: return std::nullopt;
    case Atom::Kind::Quotient: return {{Kind::Quotient, factor->a, factor->b}};
    case Atom::Kind::Min: return {{Kind::Min, factor->a, factor->b}};
    case Atom::Kind::Max: return {{Kind::Max, factor->a, factor->b}};
    default: return {{Kind::Broadcast, factor->a, factor->b}};
  }
}

int64_t Dim::evaluate(const Binding& binding) const {
  const auto of_symbol = [&](const Atom& symbol) {
    const auto found = binding.find(symbol.name);
    CONROD_CHECK(found != binding.end(), "the size {} is not known", in_quotes(symbol.name));
    return Dim(found->second);
  };
  return is_constant() ? constant_ : Algebra::fold(*this, of_symbol).constant_;
}

Dim Dim::substitute(const Substitution& substitution) const {
  if (is_constant() || substitution.empty()) return *this;
  return Algebra::fold(*this, [&](const Atom& symbol) {
    const auto found = substitution.find(symbol.name);
    return found != substitution.end() ? found->second : Algebra::from(symbol);
  });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) {
    Dim sum = a.is_constant() ? b : a;
    sum.constant_ = checked_add(a.constant_, b.constant_);
    return sum;
  }
  auto terms = Dim::Algebra::all_terms(a);
  for (Dim::Term& term : Dim::Algebra::all_terms(b)) terms.push_back(std::move(term));
  return Dim::Algebra::straighten(Dim::Algebra::sum(std::move(terms)));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.constant_, b.constant_);
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const Dim::Algebra::Terms left = Dim::Algebra::all_terms(a);
  const Dim::Algebra::Terms right = Dim::Algebra::all_terms(b);
  expect_manageable(left.size() * right.size() <= 2 * kMostTerms &&
                    Dim::Algebra::extent(a).length * right.size() <= 2 * kLongestFormula &&
                    Dim::Algebra::extent(b).length * left.size() <= 2 * kLongestFormula);
  Dim::Algebra::Terms terms;
  for (const Dim::Term& x : left) {
    for (const Dim::Term& y : right) {
      terms.push_back({checked_mul(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(terms.back().factors),
                         Dim::Algebra::precedes);
    }
  }
  return Dim::Algebra::sum(std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (a == 0 || b == 0) return 0;
  if (b == 1 || b == -1) return a * b;
  if (a.is_constant() && b.is_constant()) return floor_div(a.constant_, b.constant_);
  if (b.is_constant())
    return b.constant_ < 0 ? -a / -b : Dim::Algebra::divide_by_constant(a, b.constant_);
  // Cancelling is right wherever the divisor is not 0, and there any value would do.
  if (const auto exact = Dim::Algebra::divide_exactly(a, b)) return *exact;
  if (const auto cancelled = Dim::Algebra::cancel(a, b)) return *cancelled;
  return Dim::Algebra::combine(Dim::Atom::Kind::Quotient, a, b,
                               quotient_bounds(a.bounds(), b.bounds()));
}

Dim min(const Dim& a, const Dim& b) {
  if (proves_at_most(a, b)) return a;
  if (proves_at_most(b, a)) return b;
  const Interval x = a.bounds();
  const Interval y = b.bounds();
  return Dim::Algebra::combine(Dim::Atom::Kind::Min, a, b,
                               {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Dim max(const Dim& a, const Dim& b) {
  if (proves_at_most(a, b)) return b;
  if (proves_at_most(b, a)) return a;
  const Interval x = a.bounds();
  const Interval y = b.bounds();
  return Dim::Algebra::combine(Dim::Atom::Kind::Max, a, b,
                               {std::max(x.low, y.low), std::max(x.high, y.high)});
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1 || Dim::Algebra::absorbs(b, a)) return b;
  if (b == 1 || a.is_constant() || Dim::Algebra::absorbs(a, b)) return a;
  const Interval x = a.bounds();
  const Interval y = b.bounds();
  if (b.is_constant() || y.low > 1) return b;
  if (x.low > 1) return a;
  return Dim::Algebra::combine(Dim::Atom::Kind::Broadcast, a, b,
                               {std::min(x.low, y.low), std::max(x.high, y.high)});
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  return a.terms_ == b.terms_ || std::ranges::equal(Dim::Algebra::terms(a), Dim::Algebra::terms(b),
                                                    [](const Dim::Term& x, const Dim::Term& y) {
                                                      return x.coefficient == y.coefficient &&
                                                             Dim::Algebra::same_factors(x, y);
                                                    });
}

std::string to_string(const Dim& dim) {
  std::string text;
  for (const Dim::Term& term : Dim::Algebra::all_terms(dim)) {
    if (!text.empty() && term.coefficient > 0) text += "+";
    if (term.factors.empty() || (term.coefficient != 1 && term.coefficient != -1)) {
      text += fmt::format("{}{}", term.coefficient, term.factors.empty() ? "" : "*");
    } else if (term.coefficient == -1) {
      text += "-";
    }
    text += join(term.factors, "*", [](const auto& factor) { return Dim::Algebra::text(*factor); });
  }
  return text.empty() ? "0" : text;
}

Dim is_less(const Dim& a, const Dim& b) {
  if (proves_at_most(b, a)) return 0;
  if (a.bounds().high < b.bounds().low) return 1;
  return min(max(b - a, 0), 1);
}

Dim is_equal(const Dim& a, const Dim& b) { return 1 - max(is_less(a, b), is_less(b, a)); }

Dim select(const Dim& condition, const Dim& then, const Dim& otherwise) {
  if (condition.is_constant()) return condition == 0 ? otherwise : then;
  return otherwise + condition * (then - otherwise);
}

bool proves_at_most(const Dim& a, const Dim& b) { return Dim::Algebra::at_most(a, b, 3); }

void check_rank(const Dims& shape) {
  CONROD_CHECK(shape.size() <= limits::kRank,
               "a tensor would have {} axes, and {} are the most\n  merge some of its axes",
               shape.size(), limits::kRank);
}

Dim product(const Dims& dims) {
  check_rank(dims);  // the work grows as the square of the symbols
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies<>());
}

bool is_static(const Dims& dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

Dims to_dims(const Shape& shape) { return {shape.begin(), shape.end()}; }

Shape evaluate(const Dims& dims, const Binding& binding) {
  Shape shape;
  shape.reserve(dims.size());
  for (const Dim& dim : dims) shape.push_back(dim.evaluate(binding));
  return shape;
}

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

std::string to_string(const Dims& dims) { return fmt::format("[{}]", join(dims, ",")); }

}  // namespace conrod::ir
