#include "tools/rewrite/batch.h"

#include <algorithm>
#include <unordered_set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/report.h"
#include "reference/evaluate.h"
#include "tools/verify/difference.h"

namespace conrod::tools::rewrite {
namespace {

Tensor backwards(const Tensor& x) {
  const int64_t count = x.count();
  if (count == 0) return x;
  const Data reversed =
      reference::evaluate(ir::op::Slice{{count - 1}, {count}, {-1}}, {x.reshaped({count})});
  return std::get<Tensor>(reversed[0]).reshaped(x.shape());
}

/// Other numbers of the same kind, even where `x` reads the same backwards, as one number does.
Tensor unlike(const Tensor& x) {
  Tensor reversed = backwards(x);
  if (difference(reversed, x).error > 0 || x.dtype() == DType::String) return reversed;
  const Tensor wide = reference::convert(x, DType::Float64);
  const Tensor other(DType::Float64, x.shape());
  std::ranges::transform(wide.values<double>(), other.data<double>(),
                         [](double number) { return std::abs(1 - number); });
  return reference::convert(other, x.dtype());
}

/// `first` and `second` by turns along `axis`, as many as make up the new batch.
Tensor by_turns(const Tensor& first, const Tensor& second, int axis, const Batch& batch) {
  Data parts;
  for (int64_t turn = 0; turn < ceil_div(batch.new_size, batch.old_size); ++turn) {
    parts.emplace_back(turn % 2 == 0 ? first : second);
  }
  Tensor all = std::get<Tensor>(reference::evaluate(ir::op::Concat{axis}, parts)[0]);
  if (batch.new_size % batch.old_size == 0) return all;
  ir::op::Slice part{ir::Dims(all.rank(), 0), ir::to_dims(all.shape()), Shape(all.rank(), 1)};
  part.size[axis] = first.shape()[axis] * batch.new_size / batch.old_size;
  return std::get<Tensor>(reference::evaluate(part, {all})[0]);
}

/// The one axis along which `actual` has grown, if `first` and `second` can be joined along it.
std::optional<int> grown_axis(const Datum& actual, const Datum& first, const Datum& second) {
  const auto* whole = std::get_if<Tensor>(&actual);
  const auto* a = std::get_if<Tensor>(&first);
  const auto* b = std::get_if<Tensor>(&second);
  if (whole == nullptr || a == nullptr || b == nullptr) return std::nullopt;
  if (whole->rank() != a->rank() || a->rank() != b->rank()) return std::nullopt;
  std::vector<int> axes;
  for (int axis = 0; axis < a->rank(); ++axis) {
    const int64_t size = whole->shape()[axis];
    if (size != a->shape()[axis] || size != b->shape()[axis]) axes.push_back(axis);
  }
  return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

}  // namespace

std::vector<bool> made_from(const Batch& batch, const lower::Lowered& model) {
  std::unordered_set<const ir::Node*> reached;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    if (batch.inputs.contains(model.inputs[i].name)) reached.insert(model.graph.inputs[i].node);
  }
  const auto is_reached = [&](ir::Value value) { return reached.contains(value.node); };
  ir::Symbols counts;
  const auto is_count = [&](const std::string& symbol) { return counts.contains(symbol); };
  for (const ir::Node& node : model.graph.nodes) {
    if (std::ranges::any_of(node.inputs, is_reached) ||
        std::ranges::any_of(node.needed_symbols(), is_count)) {
      reached.insert(&node);
      counts.insert(node.defines.begin(), node.defines.end());
    }
  }
  std::vector<bool> outputs;
  for (const ir::Value output : model.graph.outputs) outputs.push_back(is_reached(output));
  return outputs;
}

Agreement compare_batches(const engine::Engine& original, const engine::Engine& edited,
                          const Batch& batch, const std::vector<bool>& must_grow) {
  progress("trying the new batch", 0, 0);
  const engine::Signature& signature = original.signature();
  const Data first = made_up_inputs(signature, {});
  const Data of_first = original.run(first);
  Data both = first;
  const auto run_second = [&](Tensor (*vary)(const Tensor&)) {
    Data second = first;
    for (const std::string& name : batch.inputs) {
      const int i = signature.input_index(name);
      second[i] = vary(std::get<Tensor>(first[i]));
      both[i] = by_turns(std::get<Tensor>(first[i]), std::get<Tensor>(second[i]), 0, batch);
    }
    return original.run(second);
  };
  Data of_second;
  try {
    of_second = run_second(unlike);
  } catch (const Error&) {
    // A length, say, may not be 0.
    of_second = run_second(backwards);
  }
  const Data actual = edited.run(both);
  Agreement agreement;
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string& name = signature.outputs()[i].name;
    if (const std::optional<int> axis = grown_axis(actual[i], of_first[i], of_second[i])) {
      agreement.add(
          name, actual[i],
          by_turns(std::get<Tensor>(of_first[i]), std::get<Tensor>(of_second[i]), *axis, batch));
      continue;
    }
    // Only an output that does not depend on the batch may keep its size.
    if (!must_grow[i]) {
      agreement.add(name, actual[i], of_first[i]);
    } else if (agreement.breach.empty()) {
      agreement.breach =
          fmt::format("the output {} has no axis that grows with the batch", in_quotes(name));
    }
  }
  return agreement;
}

}  // namespace conrod::tools::rewrite
