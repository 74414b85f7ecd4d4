#include "reference/fold.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "reference/evaluate.h"
#include "reference/fold_cost.h"
#include "reference/symbolic.h"

namespace conrod::reference {
namespace {

using ir::Builder;
using ir::Op;
using ir::Type;
using ir::Value;
using ir::Values;
using Types = std::vector<Type>;
namespace op = ir::op;

/// A constant of this many elements is never too large.
constexpr int64_t kSmall = 1 << 16;
/// Longer integer tensors are data, not shapes.
constexpr int64_t kMostSizes = 64;

std::optional<Values> inline_branch(Builder& builder, const op::If& op, const Values& inputs) {
  const std::optional<ir::Dims> condition = ir::known_sizes(inputs[0]);
  if (!condition || condition->size() != 1 || !condition->front().is_constant())
    return std::nullopt;
  const ir::Graph& branch = condition->front() != 0 ? *op.then_branch : *op.else_branch;
  for (size_t i = 0; i < op.results.size(); ++i) {
    if (op.results[i].is_tensor() && !branch.outputs[i].type().is_tensor()) return std::nullopt;
  }
  return ir::inline_graph(builder, branch, {inputs.begin() + 1, inputs.end()});
}

bool is_empty(const Type& type) { return std::ranges::count(type.shape, ir::Dim(0)) > 0; }

Values make_empty(Builder& builder, const Types& types) {
  Values results;
  for (const Type& type : types) {
    Shape shape;
    for (const ir::Dim& dim : type.shape) shape.push_back(dim.is_constant() ? dim.value() : 1);
    results.push_back(builder.broadcast(builder.constant({type.dtype, shape}), type.shape));
  }
  return results;
}

/// Whether every size that the operation reads is known. It may still bind some.
bool has_static_fields(const Op& op) {
  if (op.is<op::NonZero, op::Nms, op::Host>()) return true;
  bool known = true;
  op.for_each_dim([&](const ir::Dim& dim) { known &= dim.is_constant(); });
  return known;
}

bool grows_too_far(const Op& op, const Values& inputs, const Types& types) {
  int64_t given = 0;
  for (const Value& input : inputs) given += input.constant()->count();
  const int64_t most = std::max(kSmall, op.is<op::Broadcast>() ? given : 4 * given);
  return std::ranges::any_of(types, [&](const Type& type) {
    return ir::is_static(type.shape) && ir::product(type.shape).value() > most;
  });
}

/// Charges the fold to the model's allowance, if that still covers it.
bool is_affordable(ir::Ledger& ledger, double cost) {
  // No more than the node itself takes. Sizes and axes, which lowerings need, come below it.
  constexpr double kNegligible = 1024;
  if (cost <= kNegligible) return true;
  const int64_t allowance = limits::kFolded + limits::kFoldedPerByte * ledger.weight_bytes;
  if (!(cost <= static_cast<double>(allowance - ledger.folded_bytes))) return false;
  ledger.folded_bytes += static_cast<int64_t>(cost);
  return true;
}

std::optional<Values> fold_constants(Builder& builder, const Op& op, const Values& inputs,
                                     const Types& types) {
  if (grows_too_far(op, inputs, types) ||
      !is_affordable(builder.graph().ledger(), fold_cost(op, inputs, types))) {
    return std::nullopt;
  }
  Data data;
  for (const Value& input : inputs) data.emplace_back(*input.constant());
  data = evaluate(op, data);
  // Weights that were read from their file for this are seldom read again.
  for (const Value& input : inputs) {
    const Tensor& weights = *input.constant();
    if (weights.count() > kSmall && weights.dtype() != DType::String) release_pages(weights);
  }
  const auto is_tensor = [](const Datum& datum) { return std::holds_alternative<Tensor>(datum); };
  if (!std::ranges::all_of(data, is_tensor)) return std::nullopt;
  Values results;
  for (Datum& datum : data) results.push_back(builder.constant(std::get<Tensor>(std::move(datum))));
  return results;
}

bool can_be_sizes(const Type& type) {
  return type.is_tensor() &&
         (type.dtype == DType::Int64 || type.dtype == DType::Int32 || type.dtype == DType::Bool) &&
         ir::is_static(type.shape) && ir::product(type.shape).value() <= kMostSizes;
}

std::optional<Values> fold_sizes(Builder& builder, const Op& op, const Values& inputs,
                                 const Types& types) {
  if (types.size() != 1 || !can_be_sizes(types[0])) return std::nullopt;
  std::optional<ir::Dims> sizes = evaluate_sizes(op, inputs, types[0]);
  if (!sizes || std::ranges::any_of(*sizes, &ir::Dim::is_intricate)) return std::nullopt;
  return builder.add(op::Sizes{types[0].dtype, ir::evaluate(types[0].shape), std::move(*sizes)},
                     {});
}

}  // namespace

std::optional<Values> fold(Builder& builder, const Op& op, const Values& inputs,
                           const Types& types) {
  if (const auto* branch = op.as<op::If>()) return inline_branch(builder, *branch, inputs);
  const auto* host = op.as<op::Host>();
  if (op.is<op::Input, op::Constant, op::Require, op::ReadSizes, op::Loop, op::Deferred>() ||
      (host != nullptr && !host->pure)) {
    return std::nullopt;
  }
  const bool constants = std::ranges::all_of(inputs, [](Value x) { return x.constant(); });
  if (!op.is<op::Host, op::NonZero>() && is_empty(types[0]) &&
      !(constants && op.is<op::Broadcast>())) {
    return make_empty(builder, types);
  }
  const auto is_known = [](Value x) { return x.node->op.is<op::Constant, op::Sizes>(); };
  if (!std::ranges::all_of(inputs, is_known) || !has_static_fields(op)) return std::nullopt;
  try {
    return (constants ? fold_constants : fold_sizes)(builder, op, inputs, types);
  } catch (const Error&) {
    // The node may lie in a branch that is never taken. If it does run, it fails then.
    return std::nullopt;
  }
}

}  // namespace conrod::reference
