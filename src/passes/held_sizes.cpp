#include "passes/held_sizes.h"

#include <algorithm>

namespace conrod::passes {

bool HeldSizes::holds(const Dim& dim) const {
  ir::Symbols used;
  dim.collect_symbols(used);
  return std::ranges::any_of(used,
                             [&](const std::string& name) { return symbols_.contains(name); });
}

bool HeldSizes::holds(const Dims& dims) const {
  return std::ranges::any_of(dims, [&](const Dim& dim) { return holds(dim); });
}

Value HeldSizes::value_of(const Dim& dim) const {
  using Kind = Dim::Operation::Kind;
  if (!holds(dim)) return b_.size(dim);
  const std::optional<Dim::Operation> operation = dim.operation();
  if (!operation) {
    const auto found = values_.find(to_string(dim));
    CONROD_CHECK(found != values_.end(), "the size {} is not on the device", dim);
    return found->second;
  }
  const Value x = value_of(operation->a);
  const Value y = value_of(operation->b);
  switch (operation->kind) {
    case Kind::Sum: return b_.map(Fn::Add, {x, y});
    case Kind::Product: return b_.map(Fn::Mul, {x, y});
    case Kind::Quotient: return b_.map(Fn::Div, {b_.map(Fn::Sub, {x, b_.map(Fn::Mod, {x, y})}), y});
    case Kind::Min: return b_.map(Fn::Min, {x, y});
    case Kind::Max: return b_.map(Fn::Max, {x, y});
    default: return b_.map(Fn::Where, {b_.map(Fn::Equal, x, 1), y, x});
  }
}

void HeldSizes::bound(const Dim& dim, const Dim& most) {
  if (holds(dim)) bounds_[to_string(dim)] = std::min(room(dim).value(), room(most).bounds().high);
}

Dim HeldSizes::room(const Dim& dim) const {
  if (!holds(dim)) return dim;
  const auto found = bounds_.find(to_string(dim));
  return found != bounds_.end() ? found->second : dim.bounds().high;
}

Dims HeldSizes::room(Dims shape) const {
  for (Dim& dim : shape) dim = room(dim);
  return shape;
}

Value HeldSizes::masked(Value x, int axis, const Dim& size, Value fill) const {
  if (!holds(size)) return x;
  Dims line(x.rank(), 1);
  line[axis] = x.dim(axis);
  const Value places = b_.reshape(b_(op::Iota{x.dim(axis)}), line);
  return b_.map(Fn::Where, {b_.map(Fn::Less, {places, value_of(size)}), x, fill});
}

}  // namespace conrod::passes
