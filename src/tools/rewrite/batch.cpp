#include "tools/rewrite/batch.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/report.h"
#include "reference/evaluate.h"

namespace conrod::tools::rewrite {
namespace {

/// Other numbers of the same kind.
Tensor backwards(const Tensor& x) {
  const int64_t count = x.count();
  const Data reversed =
      reference::evaluate(ir::op::Slice{{count - 1}, {count}, {-1}}, {x.reshaped({count})});
  return std::get<Tensor>(reversed[0]).reshaped(x.shape());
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

Agreement compare_batches(const engine::Engine& original, const engine::Engine& edited,
                          const Batch& batch) {
  progress("trying the new batch", 0, 0);
  const engine::Signature& signature = original.signature();
  const Data first = made_up_inputs(signature, {});
  Data second = first;
  Data both = first;
  for (const std::string& name : batch.inputs) {
    const int i = signature.input_index(name);
    second[i] = backwards(std::get<Tensor>(first[i]));
    both[i] = by_turns(std::get<Tensor>(first[i]), std::get<Tensor>(second[i]), 0, batch);
  }
  const Data actual = edited.run(both);
  const Data of_first = original.run(first);
  const Data of_second = original.run(second);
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
    const bool agreed = agreement.breach.empty();
    agreement.add(name, actual[i], of_first[i]);
    agreement.add(name, actual[i], of_second[i]);
    if (agreed && !agreement.breach.empty()) {
      agreement.breach =
          fmt::format("the output {} has no axis that grows with the batch", in_quotes(name));
    }
  }
  return agreement;
}

}  // namespace conrod::tools::rewrite
