#include "ir/dim.h"

#include <gtest/gtest.h>

#include <random>

#include "base/arithmetic.h"

namespace conrod::ir {
namespace {

constexpr size_t kBindings = 12;

/// An expression, and what plain arithmetic makes of it under each binding.
struct Sample {
  Dim dim;
  std::array<int64_t, kBindings> values;
  /// False where it divides by zero or broadcasts what does not fit.
  std::array<bool, kBindings> defined;
};

class Expressions {
 public:
  explicit Expressions(int seed) : random_(seed) {
    for (Binding& binding : bindings) {
      binding = {{"n", pick(0, 1) == 0 ? pick(0, 2) : pick(0, 40)},
                 {"m", pick(1, 9)},
                 {"s", pick(-9, 9)},
                 {"u", pick(-20, 20)}};
    }
  }

  Sample make(int depth) {
    if (depth == 0 || pick(0, 5) == 0) return leaf();
    // Repeated parts are what gives the simplifier something to cancel.
    if (!made_.empty() && pick(0, 4) == 0) return made_[pick(0, std::ssize(made_) - 1)];
    const Sample a = make(depth - 1);
    const Sample b = make(pick(0, depth - 1));
    const int kind = static_cast<int>(pick(0, 11));
    Sample result = {apply(kind, a.dim, b.dim)};
    for (size_t i = 0; i < kBindings; ++i) {
      const std::optional<int64_t> value = apply(kind, a.values[i], b.values[i]);
      result.values[i] = value.value_or(0);
      result.defined[i] = value && a.defined[i] && b.defined[i];
    }
    if (depth < 3) made_.push_back(result);
    return result;
  }

  std::array<Binding, kBindings> bindings;

 private:
  int64_t pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  Sample leaf() {
    const std::array symbols = {Dim::symbol("n"), Dim::symbol("m", {1, 9}),
                                Dim::symbol("s", {-9, 9}), Dim::symbol("u", {})};
    Sample sample = {pick(0, 2) == 0 ? Dim(pick(-4, 8)) : symbols.at(pick(0, 1) * pick(0, 3))};
    for (size_t i = 0; i < kBindings; ++i) sample.values[i] = sample.dim.evaluate(bindings[i]);
    sample.defined.fill(true);
    return sample;
  }

  static Dim apply(int kind, const Dim& a, const Dim& b) {
    switch (kind) {
      case 0: return a - b;
      case 1: return a * b;
      case 2:
      case 3: return a / b;
      case 4: return a % b;
      case 5: return min(a, b);
      case 6: return max(a, b);
      case 7: return is_less(a, b);
      case 8: return is_equal(a, b);
      case 9: return broadcast(a, b);
      default: return a + b;
    }
  }

  static std::optional<int64_t> apply(int kind, int64_t a, int64_t b) {
    if (kind >= 2 && kind <= 4 && b == 0) return std::nullopt;
    if (kind == 9 && (a < 0 || b < 0 || (a != b && a != 1 && b != 1))) return std::nullopt;
    switch (kind) {
      case 0: return a - b;
      case 1: return a * b;
      case 2:
      case 3: return floor_div(a, b);
      case 4: return a - floor_div(a, b) * b;
      case 5: return std::min(a, b);
      case 6: return std::max(a, b);
      case 7: return a < b;
      case 8: return a == b;
      case 9: return a == 1 ? b : a;
      default: return a + b;
    }
  }

  std::mt19937 random_;
  std::vector<Sample> made_;
};

void expect_consistent(const Dim& dim, const Binding& binding, int64_t value) {
  ASSERT_EQ(dim.evaluate(binding), value);
  ASSERT_LE(dim.bounds().low, value);
  ASSERT_GE(dim.bounds().high, value);
  ASSERT_EQ(dim.known_divisor() == 0 ? value : value % dim.known_divisor(), 0);
  const Dim partly = dim.substitute({{"n", binding.at("n")}, {"s", binding.at("s")}});
  ASSERT_EQ(partly.evaluate(binding), value);
}

TEST(Dim, AgreesWithPlainArithmetic) {
  for (int seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    Expressions expressions(seed);
    const Sample a = expressions.make(4);
    const Sample b = expressions.make(3);
    SCOPED_TRACE(fmt::format("seed {}: {} and {}", seed, a.dim, b.dim));
    const bool at_most = proves_at_most(a.dim, b.dim);
    for (size_t i = 0; i < kBindings; ++i) {
      if (!a.defined[i] || !b.defined[i]) continue;
      expect_consistent(a.dim, expressions.bindings[i], a.values[i]);
      ASSERT_TRUE(!at_most || a.values[i] <= b.values[i]);
      ASSERT_TRUE(a.dim != b.dim || a.values[i] == b.values[i]);
    }
  }
}

TEST(Dim, ProvesWhatModelsNeed) {
  const Dim n = Dim::symbol("n");
  const Dim h = Dim::symbol("h");
  EXPECT_TRUE((n + 1) * (h - 1) == n * h + h - n - 1);
  EXPECT_TRUE(n * h * 768 / (n * 12) == h * 64);
  EXPECT_TRUE(((h - 1) / 2 + 1 - 1) / 2 == (h - 1) / 4);
  EXPECT_TRUE((4 * n + 6) % 2 == 0);
  EXPECT_TRUE(min(n, INT64_MAX) == n);
  EXPECT_TRUE(n - max(n - 5, 0) + max(5 - n, 0) == 5);
  EXPECT_TRUE(min(n, h) + max(h, n) == n + h);
  EXPECT_TRUE(min(n, 5) + max(5 - n, 0) == 5);
  EXPECT_TRUE(is_equal(n, -1) == 0);
  EXPECT_TRUE(broadcast(broadcast(n, h), n) == broadcast(h, n));
  EXPECT_TRUE(broadcast(min(n, 512), n) == n);
  EXPECT_TRUE(min(divide_up(h, 7) * 7, h) == h);
  EXPECT_TRUE(proves_at_most(0, -(h / 4) % 7));
  EXPECT_FALSE(proves_at_most(h % 7, 5));
  EXPECT_TRUE(proves_at_most(min(n, h), max(n, 3)));
  EXPECT_FALSE(proves_at_most(1, n));
}

TEST(Dim, BroadcastsZeroWithOneToZero) {
  EXPECT_EQ(broadcast(Dim::symbol("a"), Dim::symbol("b")).evaluate({{"a", 1}, {"b", 0}}), 0);
}

TEST(Dim, FailsOnOverflowAndUnboundSymbols) {
  const Dim n = Dim::symbol("n");
  EXPECT_THROW((n * n).evaluate({{"n", kMaxSize}}), Error);
  EXPECT_THROW(n.evaluate({}), Error);
  EXPECT_THROW(n.value(), Error);
}

}  // namespace
}  // namespace conrod::ir
