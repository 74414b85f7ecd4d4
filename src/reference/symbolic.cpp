#include "reference/symbolic.h"

#include <numeric>

#include "ir/builder.h"
#include "reference/evaluate.h"
#include "reference/operations.h"

namespace conrod::reference {
namespace {

using ir::Dim;
using ir::Dims;
using ir::Fn;
namespace op = ir::op;

std::optional<Dim> truncated_quotient(const Dim& a, const Dim& b) {
  if (b == 0) return 0;
  if (a / b * b == a) return a / b;
  if (ir::proves_at_most(0, b)) return max(a, 0) / b - max(-a, 0) / b;
  if (ir::proves_at_most(b, 0)) return truncated_quotient(-a, -b);
  return std::nullopt;
}

std::optional<Dim> apply_logic(Fn fn, const Dim& a, const Dim& b) {
  switch (fn) {
    case Fn::Not: return 1 - a;
    case Fn::And: return min(a, b);
    case Fn::Or: return max(a, b);
    case Fn::Xor: return 1 - is_equal(a, b);
    default: return std::nullopt;
  }
}

std::optional<Dim> apply_arithmetic(Fn fn, const Dim& a, const Dim& b) {
  constexpr int64_t kHighestPower = 4;
  switch (fn) {
    case Fn::Neg: return -a;
    case Fn::Abs: return max(a, -a);
    case Fn::Sign: return min(max(a, -1), 1);
    case Fn::Add: return a + b;
    case Fn::Sub: return a - b;
    case Fn::Mul: return a * b;
    case Fn::Div: return truncated_quotient(a, b);
    case Fn::Mod: return b == 0 ? 0 : a % b;
    case Fn::Rem: {
      const std::optional<Dim> quotient = truncated_quotient(a, b);
      return quotient && b != 0 ? std::optional(a - *quotient * b) : std::nullopt;
    }
    case Fn::Pow:
      if (!b.is_constant() || b.value() < 0 || b.value() > kHighestPower) return std::nullopt;
      return ir::product(Dims(b.value(), a));
    default: return std::nullopt;
  }
}

std::optional<Dim> apply(Fn fn, DType result, const Dims& x) {
  switch (fn) {
    case Fn::Cast: return result == DType::Bool ? 1 - is_equal(x[0], 0) : x[0];
    case Fn::Min: return min(x[0], x[1]);
    case Fn::Max: return max(x[0], x[1]);
    case Fn::Equal: return is_equal(x[0], x[1]);
    case Fn::Less: return is_less(x[0], x[1]);
    case Fn::LessEqual: return 1 - is_less(x[1], x[0]);
    case Fn::Where: return select(x[0], x[1], x[2]);
    default: return (result == DType::Bool ? apply_logic : apply_arithmetic)(fn, x[0], x.back());
  }
}

/// Numbers the elements of the inputs, so that the plain operations can move the numbers about.
class Elements {
 public:
  /// The numbers, in the shape of `value`.
  std::optional<Tensor> add(ir::Value value) {
    const std::optional<Dims> sizes = ir::known_sizes(value);
    if (!sizes) return std::nullopt;
    Tensor numbers(DType::Int64, ir::evaluate(value.shape()));
    std::iota(numbers.values<int64_t>().begin(), numbers.values<int64_t>().end(), std::ssize(all_));
    all_.insert(all_.end(), sizes->begin(), sizes->end());
    return numbers;
  }

  Dims at(const Tensor& numbers) const {
    Dims sizes;
    for (const int64_t number : numbers.values<int64_t>()) sizes.push_back(all_[number]);
    return sizes;
  }

 private:
  Dims all_;
};

/// Such as INT64_MAX for "to the end". An expression with it could overflow on the way to a result.
bool is_huge(const Dim& x) { return x.is_constant() && x.value() / ir::kMaxSize / 2 != 0; }

/// Whether one size of a few thousand could take `x` out of Int32. Nearly any expression leaves it
/// at some size, so this looks for a huge term or factor, as in a hash.
bool may_wrap(const Dim& x) {
  constexpr double kOrdinarySize = 4096;
  ir::Symbols symbols;
  x.collect_symbols(symbols);
  ir::Binding ones;
  for (const std::string& name : symbols) ones[name] = 1;
  const auto base = static_cast<double>(x.evaluate(ones));
  return std::ranges::any_of(symbols, [&](const std::string& name) {
    ir::Binding moved = ones;
    moved[name] = 2;
    const double far = base + (static_cast<double>(x.evaluate(moved)) - base) * kOrdinarySize;
    return std::min(base, far) < INT32_MIN || std::max(base, far) > INT32_MAX;
  });
}

/// The results of arithmetic in `dtype`. Symbols cannot wrap, so those that may are left to a run.
std::optional<Dims> wrapped(std::optional<Dims> sizes, DType dtype) {
  if (!sizes || dtype != DType::Int32) return sizes;
  for (Dim& size : *sizes) {
    if (may_wrap(size)) return std::nullopt;
    if (size.is_constant()) size = static_cast<int32_t>(size.value());
  }
  return sizes;
}

std::optional<Dims> map_sizes(Fn fn, const std::vector<Dims>& operands, DType dtype) {
  Dims results;
  for (size_t i = 0; i < operands[0].size(); ++i) {
    Dims arguments;
    for (const Dims& operand : operands) arguments.push_back(operand[i]);
    const std::optional<Dim> result = apply(fn, dtype, arguments);
    if (!result) return std::nullopt;
    const bool selects = fn == Fn::Min || fn == Fn::Max || result->is_constant();
    if (!selects && std::ranges::any_of(arguments, is_huge)) return std::nullopt;
    results.push_back(*result);
  }
  const bool only_picks = fn == Fn::Min || fn == Fn::Max || fn == Fn::Where;
  return only_picks ? results : wrapped(results, dtype);
}

/// For a reduction of all the elements.
std::optional<Dims> reduce_sizes(op::Reduce::Kind kind, const Dims& x) {
  using Kind = op::Reduce::Kind;
  if (x.empty() || kind == Kind::Mean) return std::nullopt;
  return Dims{std::accumulate(x.begin() + 1, x.end(), x[0], [&](const Dim& a, const Dim& b) {
    if (kind == Kind::Min) return min(a, b);
    if (kind == Kind::Max) return max(a, b);
    return kind == Kind::Sum ? a + b : a * b;
  })};
}

Dims accumulate_sizes(const op::Accumulate& op, Dims x) {
  if (op.reverse) std::ranges::reverse(x);
  Dim total = op.product ? 1 : 0;
  for (Dim& size : x) {
    const Dim previous = std::exchange(total, op.product ? total * size : total + size);
    size = op.exclusive ? previous : total;
  }
  if (op.reverse) std::ranges::reverse(x);
  return x;
}

}  // namespace

std::optional<Dims> evaluate_sizes(const ir::Op& op, const ir::Values& inputs,
                                   const ir::Type& result) {
  const bool indexed =
      op.is<op::Gather, op::GatherElements, op::GatherNd, op::ScatterElements, op::ScatterNd>();
  Elements elements;
  Data numbers;
  for (const ir::Value& input : inputs) {
    const bool is_index = indexed && numbers.size() == 1;
    if (is_index && input.constant() == nullptr) return std::nullopt;
    const std::optional<Tensor> tensor = is_index ? *input.constant() : elements.add(input);
    if (!tensor) return std::nullopt;
    numbers.emplace_back(*tensor);
  }

  if (const auto* map = op.as<op::Map>()) {
    std::vector<Dims> operands;
    for (const Datum& operand : numbers) {
      operands.push_back(
          elements.at(broadcast(std::get<Tensor>(operand), ir::evaluate(result.shape))));
    }
    return map_sizes(map->fn, operands, result.dtype);
  }
  const Tensor& first = std::get<Tensor>(numbers.at(0));
  if (const auto* reduce = op.as<op::Reduce>(); reduce && ir::product(result.shape) == 1) {
    if (result.dtype == DType::Bool && reduce->kind == op::Reduce::Kind::Sum) return std::nullopt;
    return wrapped(reduce_sizes(reduce->kind, elements.at(first)), result.dtype);
  }
  if (const auto* running = op.as<op::Accumulate>(); running && first.rank() == 1) {
    return wrapped(accumulate_sizes(*running, elements.at(first)), result.dtype);
  }
  const auto replaces = [](const auto* scatter) {
    return scatter == nullptr || scatter->combine == op::Combine::Replace;
  };
  if (op.is_view() || op.is<op::Concat, op::Pad>() ||
      (indexed && replaces(op.as<op::ScatterElements>()) && replaces(op.as<op::ScatterNd>()))) {
    return elements.at(std::get<Tensor>(evaluate(op, numbers)[0]));
  }
  return std::nullopt;
}

}  // namespace conrod::reference
