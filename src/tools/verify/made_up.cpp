#include "tools/verify/made_up.h"

#include <algorithm>
#include <random>
#include <set>

#include "base/error.h"
#include "base/report.h"
#include "reference/evaluate.h"
#include "tools/verify/non_finite.h"

namespace conrod::tools {
namespace {

bool is_seeded_with_ones(const Datum& input) {
  const auto* tensor = std::get_if<Tensor>(&input);
  return tensor != nullptr && (tensor->dtype() == DType::Bool ||
                               (is_integer(tensor->dtype()) && size_of(tensor->dtype()) > 1));
}

/// Whether its result is still `indices`, but for their places, their type or a constant.
bool passes_on(const ir::Node& node, ir::Value indices) {
  namespace op = ir::op;
  if (node.op.is<op::Reshape, op::Transpose, op::Broadcast, op::Slice, op::Concat, op::Pad>())
    return true;
  return node.op.is<op::Map>() && is_integer(node.types[0].dtype) &&
         std::ranges::all_of(node.inputs, [&](ir::Value other) {
           return other == indices || other.constant() != nullptr || other.dtype() == DType::Bool;
         });
}

std::optional<int> looked_up_axis(const ir::Node& node) {
  if (const auto* gather = node.op.as<ir::op::Gather>()) return gather->axis;
  if (const auto* gather = node.op.as<ir::op::GatherElements>()) return gather->axis;
  return std::nullopt;
}

/// The length of the shortest table that `input` looks up, if there is one.
std::optional<int64_t> table_length(ir::Value input) {
  std::optional<int64_t> shortest;
  std::set<ir::Value> seen;
  for (ir::Values open = {input}; !open.empty();) {
    const ir::Value indices = open.back();
    open.pop_back();
    if (!seen.insert(indices).second) continue;
    for (ir::Node* user : indices.node->users) {
      if (const auto axis = looked_up_axis(*user); axis && user->inputs[1] == indices) {
        const ir::Dim& length = user->inputs[0].dim(*axis);
        if (length.is_constant()) shortest = std::min(shortest.value_or(INT64_MAX), length.value());
      } else if (passes_on(*user, indices)) {
        open.push_back(user->output());
      }
      // A branch takes the node's inputs but for the condition, and a loop's body takes them all.
      for (const ir::Subgraph& body : user->op.subgraphs()) {
        const size_t skipped = user->inputs.size() - body->inputs.size();
        for (size_t i = skipped; i < user->inputs.size(); ++i) {
          if (user->inputs[i] == indices) open.push_back(body->inputs[i - skipped]);
        }
      }
    }
  }
  return shortest;
}

Tensor varied(const Tensor& ones, std::optional<int64_t> table, std::mt19937_64& random) {
  constexpr int64_t kMostSizes = 8;
  const bool is_index = table > 1 && ones.dtype() != DType::Bool;
  if (!is_index && ones.rank() < 2 && ones.count() <= kMostSizes) return ones;
  const Tensor numbers(DType::Int64, ones.shape());
  for (int64_t i = 0; int64_t & number : numbers.values<int64_t>()) {
    // A mask keeps each row's first token, so that attention always has something to look at.
    number = is_index ? static_cast<int64_t>(random() % table.value_or(1))
                      : static_cast<int64_t>(i++ % ones.shape().back() == 0 || random() % 4 != 0);
  }
  return reference::convert(numbers, ones.dtype());
}

bool gives_numbers(const AsWritten& model, const Data& inputs) {
  try {
    return std::ranges::none_of(model.run(inputs), &NonFinite::is_spoilt, non_finite_in);
  } catch (const Error& error) {
    trace(fmt::format("the model refuses varied integers: {}", error.what()));
    return false;
  }
}

}  // namespace

Data with_varied_integers(const engine::Engine& engine, const Data& seeded) {
  if (std::ranges::none_of(seeded, is_seeded_with_ones)) return seeded;
  const AsWritten model(engine.model());
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  Data all = seeded;
  Data indices_only = seeded;
  Data zeros_and_ones = seeded;
  for (size_t i = 0; i < seeded.size(); ++i) {
    if (!is_seeded_with_ones(seeded[i])) continue;
    const auto& ones = std::get<Tensor>(seeded[i]);
    const std::optional<int64_t> table = table_length(model.graph().inputs.at(i));
    all[i] = varied(ones, table, random);
    zeros_and_ones[i] = varied(ones, std::nullopt, random);
    if (table) indices_only[i] = all[i];
  }
  for (const Data* inputs : {&all, &indices_only, &zeros_and_ones}) {
    if (gives_numbers(model, *inputs)) return *inputs;
  }
  return seeded;
}

}  // namespace conrod::tools
