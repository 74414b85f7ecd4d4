// Symbolic sizes: integers, symbols, and arithmetic on them.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/tensor.h"
#include "base/text.h"

namespace conrod::ir {

/// The values of symbols, by name.
using Binding = std::map<std::string, int64_t, std::less<>>;
using Symbols = std::set<std::string, std::less<>>;

/// No axis is longer than this, which lets `min(size, INT64_MAX)` and its like simplify.
constexpr int64_t kMaxSize = (int64_t{1} << 40) - 1;

/// Both ends included. INT64_MIN and INT64_MAX stand for no bound.
struct Interval {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

/// A size whose formula would be too long to work with.
class Intricate : public Error {
 public:
  using Error::Error;
};

class Dim;
using Substitution = std::map<std::string, Dim, std::less<>>;

/// An integer expression, always in normal form: a constant plus a sorted sum of products of
/// atoms (symbols, quotients, minima, maxima, broadcasts). So `==` proves two sizes equal, while
/// `!=` only says that no proof was found.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  /// Symbols with one name are one symbol.
  static Dim symbol(std::string name, Interval bounds = {0, kMaxSize});

  bool is_constant() const { return terms_ == nullptr; }
  /// Fails unless it is constant.
  int64_t value() const;
  /// Its name if it is a bare symbol, or null.
  const std::string* symbol_name() const;

  Interval bounds() const;
  /// A number that always divides it; 0 for the constant 0.
  int64_t known_divisor() const;
  bool is_multiple_of(int64_t divisor) const { return known_divisor() % divisor == 0; }
  void collect_symbols(Symbols& symbols) const;
  /// Whether its formula is past the limits. Arithmetic goes somewhat further, and then throws
  /// `Intricate`.
  bool is_intricate() const;

  struct Operation;
  /// Its outermost operation. A constant and a bare symbol have none.
  std::optional<Operation> operation() const;

  /// Fails if a symbol is unbound.
  int64_t evaluate(const Binding& binding) const;
  Dim substitute(const Substitution& substitution) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  /// Rounds down. A divisor of 0 gives an arbitrary value and no fault.
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  /// `b` if `a` is 1, otherwise `a`. The caller must require that the two are compatible.
  friend Dim broadcast(const Dim& a, const Dim& b);
  friend bool proves_at_most(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

 private:
  struct Atom;
  struct Term;
  struct Algebra;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Dim::Operation {
  enum class Kind : uint8_t { Sum, Product, Quotient, Min, Max, Broadcast };
  Kind kind;
  Dim a;
  Dim b;
};

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim broadcast(const Dim& a, const Dim& b);
inline Dim operator-(const Dim& a) { return a * -1; }
inline Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
/// Takes the divisor's sign.
inline Dim operator%(const Dim& a, const Dim& b) { return a - a / b * b; }
/// For a positive `b`.
inline Dim divide_up(const Dim& a, const Dim& b) { return (a + b - 1) / b; }

/// 1 where the relation holds and 0 elsewhere.
Dim is_less(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
/// For a `condition` that is 0 or 1.
Dim select(const Dim& condition, const Dim& then, const Dim& otherwise);

/// Whether `a <= b` under every binding, as far as the bounds show.
bool proves_at_most(const Dim& a, const Dim& b);

using Dims = std::vector<Dim>;

/// Fails if it has more axes than a tensor may, and so does `product`.
void check_rank(const Dims& shape);
Dim product(const Dims& dims);
bool is_static(const Dims& dims);
Dims to_dims(const Shape& shape);
/// Without a binding, `dims` must be static.
Shape evaluate(const Dims& dims, const Binding& binding = {});
Dims dense_strides(const Dims& shape);
/// For example "[batch,3,224,224]".
std::string to_string(const Dims& dims);

}  // namespace conrod::ir
