#include "passes/levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace conrod::passes {
namespace {

/// What turns a signed level into an unsigned one.
constexpr int kOffset = 128;

Value viewed(Rewriter& b, Value value, const Values& views) {
  for (const Value& view : std::views::reverse(views)) value = b(view.node->op, {value});
  return value;
}

/// Fills `levels` if each of `row` is a multiple of `step`, but for the rounding of its float.
bool lies_on_grid(std::span<const float> row, float step, int8_t* levels) {
  constexpr float kRounding = 5e-7F;
  // Adding it leaves no digit after the point.
  constexpr float kWhole = 3 << 22;
  const float inverse = 1 / step;
  for (const float weight : row) {
    const float level = weight * inverse + kWhole - kWhole;
    const bool fits = std::abs(level * step - weight) <= kRounding * std::abs(weight) &&
                      level >= -kOffset && level < kOffset;
    if (!fits) return false;
    *levels++ = static_cast<int8_t>(level);
  }
  return true;
}

std::optional<float> step_of(std::span<const float> row, int8_t* levels) {
  const float extreme = std::ranges::max(row, {}, [](float x) { return std::abs(x); });
  for (int level = kOffset; level > 0; --level) {
    const float step = extreme == 0 ? 1 : extreme / static_cast<float>(-level);
    if (std::isnormal(step) && lies_on_grid(row, step, levels)) return step;
  }
  return std::nullopt;
}

std::optional<float> step_of(std::span<const int32_t> row, int8_t* levels) {
  for (const int32_t weight : row) {
    if (weight < -kOffset || weight >= kOffset) return std::nullopt;
    *levels++ = static_cast<int8_t>(weight);
  }
  return 1;
}

}  // namespace

bool is_widened_byte(Value value) {
  if (!is_map(value, Fn::Cast)) return false;
  const DType from = input_of(value).dtype();
  return (from == DType::UInt8 || from == DType::Int8) &&
         (value.dtype() == DType::Float32 || value.dtype() == DType::Int32);
}

std::optional<Levels> Levels::behind(Value value) {
  Levels levels;
  for (; !is_widened_byte(value); value = input_of(value)) {
    if (value.node->op.is_view()) {
      levels.views_.push_back(value);
    } else if (!levels.take(value)) {
      return std::nullopt;
    }
  }
  levels.source_ = input_of(value);
  const DType dtype = levels.source_.dtype();
  const bool alone = !levels.computed_zero_ ||
                     (levels.constant_zero_ == 0 && levels.computed_zero_.dtype() == dtype);
  const double zero = levels.constant_zero_ += dtype == DType::Int8 ? kOffset : 0;
  const bool is_level = zero >= 0 && zero < 2 * kOffset && zero == std::floor(zero);
  return alone && is_level ? std::optional(levels) : std::nullopt;
}

bool Levels::take(Value map) {
  if (!is_map(map, Fn::Mul) && !is_map(map, Fn::Add) && !is_map(map, Fn::Sub)) return false;
  const Value other = input_of(map, 1);
  if (ir::product(other.shape()) != 1 || input_of(map).shape() != map.shape()) return false;
  if (is_map(map, Fn::Mul)) {
    scales_.push_back(other);
    return map.dtype() == DType::Float32 && constant_zero_ == 0 && !computed_zero_;
  }
  if (const auto number = uniform(other)) {
    constant_zero_ += is_map(map, Fn::Sub) ? *number : -*number;
    return true;
  }
  Value zero = other;
  while (zero.from<op::Reshape>() != nullptr) zero = input_of(zero);
  if (computed_zero_ || !is_map(map, Fn::Sub) || !is_widened_byte(zero)) return false;
  computed_zero_ = input_of(zero);
  return true;
}

Value Levels::bytes(Rewriter& b) const {
  if (source_.dtype() == DType::UInt8) return viewed(b, source_, views_);
  const Value raised = b.map(Fn::Add, b.cast(source_, DType::Float32), kOffset);
  return viewed(b, b.cast(raised, DType::UInt8), views_);
}

Value Levels::zero(Rewriter& b) const {
  const Value constant = b.scalar(constant_zero_, DType::Int32);
  if (!computed_zero_) return constant;
  return b.map(Fn::Add, {b.cast(b.reshape(computed_zero_, {}), DType::Int32), constant});
}

Value Levels::scale(Rewriter& b) const {
  Value product = b.scalar(1, DType::Float32);
  for (const Value& scale : scales_) product = b.map(Fn::Mul, {b.reshape(scale, {}), product});
  return product;
}

std::optional<WeightLevels> weight_levels(const Tensor& rows) {
  const int64_t count = rows.shape()[0];
  const int64_t length = rows.count() / count;
  WeightLevels found = {rows.dtype() == DType::Int8 ? rows : Tensor(DType::Int8, rows.shape()),
                        {DType::Float32, {count}},
                        {DType::Int32, {count}}};
  for (int64_t row = 0; row < count; ++row) {
    int8_t* levels = found.levels.data<int8_t>() + row * length;
    std::optional<float> step = 1;
    if (rows.dtype() == DType::Int32) {
      step = step_of(rows.values<int32_t>().subspan(row * length, length), levels);
    } else if (rows.dtype() == DType::Float32) {
      step = step_of(rows.values<float>().subspan(row * length, length), levels);
    }
    if (!step) return std::nullopt;
    found.steps.data<float>()[row] = *step;
    found.sums.data<int32_t>()[row] = std::accumulate(levels, levels + length, 0);
  }
  return found;
}

Value through_unsigned_levels(Rewriter& b, Value value) {
  if (!is_widened_byte(value) || input_of(value).dtype() != DType::Int8) return {};
  Values views;
  Value made = input_of(value);
  for (; made.node->op.is_view(); made = input_of(made)) views.push_back(made);
  if (!is_map(made, Fn::Cast) || input_of(made).dtype() != DType::Float32) return {};
  const WithNumber shifted =
      with_number(input_of(made), Fn::Add).value_or(WithNumber{input_of(made), 0});
  if (!is_map(shifted.value, Fn::Round) || shifted.number != std::floor(shifted.number)) return {};

  const Value bytes = b.cast(b.map(Fn::Add, shifted.value, shifted.number + kOffset), DType::UInt8);
  return b.map(Fn::Add, b.cast(viewed(b, bytes, views), value.dtype()), -kOffset);
}

}  // namespace conrod::passes
