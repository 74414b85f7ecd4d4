#include "passes/requantise.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "reference/operations.h"

namespace conrod::passes {
namespace {

/// Whether `value` is a float32 function of its first input alone, which never falls as that rises.
bool never_falls(Value value) {
  if (value.dtype() != DType::Float32) return false;
  if (const auto sum = with_number(value, Fn::Add)) return std::isfinite(sum->number);
  if (const auto product = scaled(value))
    return std::isfinite(product->number) && product->number > 0;
  return is_map(value, Fn::Round);
}

/// The steps by which floats become bytes.
struct Quantising {
  Value source;
  /// The last, which is a Cast, comes first.
  Values maps;

  static std::optional<Quantising> of(Value bytes) {
    if (!is_map(bytes, Fn::Cast) || bytes.dtype() != DType::UInt8) return std::nullopt;
    Quantising found = {input_of(bytes), {bytes}};
    for (; never_falls(found.source); found.source = input_of(found.source))
      found.maps.push_back(found.source);
    return found.source.dtype() == DType::Float32 ? std::optional(found) : std::nullopt;
  }

  Value applied_to(Rewriter& b, Value x) const {
    for (const Value& map : std::views::reverse(maps)) {
      const std::optional<Tensor> number = number_in(map);
      x = b(map.node->op, number ? Values{x, b.constant(*number)} : Values{x});
    }
    return x;
  }

  Tensor applied_to(Tensor x) const {
    for (const Value& map : std::views::reverse(maps)) {
      const std::optional<Tensor> number = number_in(map);
      x = reference::map(*map.from<op::Map>(),
                         number ? reference::Tensors{x, *number} : reference::Tensors{x});
    }
    return x;
  }

  static std::optional<Tensor> number_in(Value map) {
    return map.node->inputs.size() > 1 ? uniform_element(input_of(map, 1)) : std::nullopt;
  }
};

}  // namespace

Value pool_levels(Rewriter& b, Value value, FunctionRef<bool(const Node&)> runs) {
  const std::optional<Quantising> steps = Quantising::of(value);
  const auto* pool = steps ? steps->source.from<op::Pool>() : nullptr;
  if (pool == nullptr || pool->kind != op::Pool::Kind::Max) return {};
  // The steps are free only in the kernel that makes the floats, and if none of those is stored.
  const Value x = input_of(steps->source);
  const auto reads_alone = [&](Value map) { return b.only_user(input_of(map)) != nullptr; };
  if (!x.node->op.is<op::Map, op::Conv>() || !reads_alone(steps->source) ||
      !std::ranges::all_of(steps->maps, reads_alone)) {
    return {};
  }
  Node bytes = {.op = op::Input{}, .types = {{DType::UInt8, x.shape()}}};
  if (!runs({.op = *pool, .inputs = {bytes.output()}, .types = {value.type()}})) return {};
  return b(*pool, {steps->applied_to(b, x)});
}

Value same_levels(Rewriter& /*b*/, Value value) {
  const std::optional<Quantising> steps = Quantising::of(value);
  if (!steps || !is_map(steps->source, Fn::Cast)) return {};
  const Value bytes = input_of(steps->source);
  if (bytes.dtype() != DType::UInt8) return {};
  std::vector<float> levels(UINT8_MAX + 1);
  std::iota(levels.begin(), levels.end(), 0.0F);
  const Tensor after = steps->applied_to(Tensor::of({std::ssize(levels)}, levels));
  return std::ranges::equal(after.values<uint8_t>(), levels) ? bytes : Value();
}

}  // namespace conrod::passes
