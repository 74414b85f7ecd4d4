// Padding that a window can do by itself, and pools that are reductions.
#include <algorithm>
#include <cmath>

#include "passes/rules.h"

namespace conrod::passes {
namespace {

using PoolKind = op::Pool::Kind;

/// The number with which `value` pads the spatial axes of its input, if it does just that.
std::optional<double> spatial_fill(Value value) {
  const auto* pad = value.from<op::Pad>();
  if (pad == nullptr || pad->mode != op::Pad::Mode::Constant) return std::nullopt;
  if (!is_all({pad->before[0], pad->before[1], pad->after[0], pad->after[1]}, 0))
    return std::nullopt;
  return uniform(input_of(value, 1));
}

void widen(ir::Window& window, const op::Pad& pad) {
  for (int i = 0; i < window.rank(); ++i) {
    window.pad_before[i] = window.pad_before[i] + pad.before[2 + i];
    window.pad_after[i] = window.pad_after[i] + pad.after[2 + i];
  }
}

bool is_unpadded(const ir::Window& window) {
  return is_all(window.pad_before, 0) && is_all(window.pad_after, 0);
}

/// Whether no window lies wholly in the padding.
bool always_meets_input(const op::Pool& pool) {
  const ir::Window& window = pool.window;
  for (int i = 0; i < window.rank(); ++i) {
    const Dim reach = max(window.pad_before[i], window.pad_after[i] + pool.overhang[i]);
    if (reach != 0 && (window.dilation[i] != 1 || !proves_at_most(reach + 1, window.size[i]))) {
      return false;
    }
  }
  return true;
}

bool is_never_negative(Value value, int depth = 8) {
  if (const auto number = uniform(value)) return *number >= 0;
  if (is_unsigned(value.dtype()) || is_map(value, Fn::Sigmoid)) return true;
  if (depth == 0) return false;
  const auto holds = [&](Value input) { return is_never_negative(input, depth - 1); };
  const Values& inputs = value.node->inputs;
  if (is_map(value, Fn::Max)) return holds(inputs[1]) || holds(inputs[0]);
  const ir::Op& op = value.node->op;
  const auto* pool = op.as<op::Pool>();
  const bool selects = op.is_view() || op.is<op::Concat, op::Pad>() || is_map(value, Fn::Min) ||
                       (pool != nullptr && always_meets_input(*pool));
  return selects && std::ranges::all_of(inputs, holds);
}

}  // namespace

/// Brings a Pad of a channels-last tensor next to the window that follows.
Value transpose_before_pad(Rewriter& b, Value value) {
  const Value padded = input_of(value);
  const auto* pad = padded.from<op::Pad>();
  if (pad == nullptr || b.only_user(padded) == nullptr) return {};
  const ir::Axes& order = value.from<op::Transpose>()->order;
  op::Pad moved = *pad;
  for (int axis = 0; axis < value.rank(); ++axis) {
    moved.before[axis] = pad->before[order[axis]];
    moved.after[axis] = pad->after[order[axis]];
  }
  return b(moved, {b.transpose(input_of(padded), order), input_of(padded, 1)});
}

Value pad_into_conv(Rewriter& b, Value value) {
  const Value padded = input_of(value);
  if (spatial_fill(padded) != 0) return {};
  op::Conv conv = *value.from<op::Conv>();
  widen(conv.window, *padded.from<op::Pad>());
  return b(conv, {input_of(padded), input_of(value, 1)});
}

Value pad_into_pool(Rewriter& b, Value value) {
  const Value padded = input_of(value);
  const std::optional<double> fill = spatial_fill(padded);
  if (!fill) return {};
  op::Pool pool = *value.from<op::Pool>();
  if (pool.kind == PoolKind::Mean && is_unpadded(pool.window)) pool.kind = PoolKind::MeanWithPads;
  widen(pool.window, *padded.from<op::Pad>());
  const bool never_wins = fill == -INFINITY || (fill == 0 && is_never_negative(input_of(padded)));
  const bool exact = pool.kind == PoolKind::Max ? never_wins && always_meets_input(pool)
                                                : pool.kind == PoolKind::MeanWithPads && fill == 0;
  return exact ? b(pool, {input_of(padded)}) : Value();
}

Value pool_as_reduce(Rewriter& b, Value value) {
  const op::Pool& pool = *value.from<op::Pool>();
  const Value x = input_of(value);
  if (!is_unpadded(pool.window)) return {};
  ir::Axes axes;
  for (int i = 0; i < pool.window.rank(); ++i) {
    const int64_t size = pool.window.size[i];
    if (size == 1 && pool.window.stride[i] == 1 && pool.overhang[i] == 0) continue;
    if (x.dim(2 + i) != size || pool.window.span(i) != size || value.dim(2 + i) != 1) return {};
    axes.push_back(2 + i);
  }
  return b.reduce(pool.kind == PoolKind::Max ? op::Reduce::Kind::Max : op::Reduce::Kind::Mean, x,
                  axes);
}

}  // namespace conrod::passes
