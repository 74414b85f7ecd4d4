#include "plan/cost.h"

#include <algorithm>

namespace conrod::plan {
namespace {

namespace op = ir::op;

class Sizes {
 public:
  explicit Sizes(const ir::Binding& binding) : binding_(binding) {}

  /// A negative axis counts from the end.
  double along(const Operand& operand, int axis) const {
    return static_cast<double>(
        operand.shape[axis < 0 ? axis + operand.rank() : axis].evaluate(binding_));
  }
  double count(const Operand& operand, int first_axis = 0) const {
    double count = 1;
    for (int axis = first_axis; axis < operand.rank(); ++axis) count *= along(operand, axis);
    return count;
  }
  /// Without the repeats along broadcast axes.
  double distinct(const Operand& operand) const {
    double count = 1;
    for (int axis = 0; axis < operand.rank(); ++axis) {
      const double size = along(operand, axis);
      count *= operand.strides[axis] == 0 ? std::min(size, 1.0) : size;
    }
    return count;
  }

 private:
  const ir::Binding& binding_;
};

double anchor_operations(const Group& group, const Sizes& sizes) {
  if (!group.anchor) return 0;
  const std::vector<Operand>& in = group.inputs;
  const double results = sizes.count(group.output());
  if (group.anchor->is<op::MatMul, op::CodedMatMul>()) return 2 * results * sizes.along(in[0], -1);
  if (group.anchored<op::Conv>()) return 2 * results * sizes.count(in[1], 1);
  if (group.anchored<op::ConvTranspose>()) return 2 * sizes.count(in[0]) * sizes.count(in[1], 1);
  if (group.anchored<op::Attention>()) {
    return 2 * (sizes.count(in[0]) + results) * sizes.along(in[1], -2);
  }
  if (group.anchored<op::Blend>()) return results * (group.anchor_inputs - 1);
  if (const auto* pool = group.anchored<op::Pool>()) {
    return results * static_cast<double>(element_count(pool->window.size));
  }
  // A maximum, a difference, an exponential, a sum and a quotient; and as many for a norm.
  if (group.anchor->is<op::Softmax, op::Norm>()) return 5 * results;
  if (group.anchor->is<op::Reduce, op::ArgReduce, op::Accumulate>()) return sizes.count(in[0]);
  return 0;  // the rest move or select elements, or do as much work as their data asks
}

}  // namespace

Cost cost_of(const Group& group, const ir::Binding& binding) {
  const Sizes sizes(binding);
  const double results = sizes.count(group.output());
  const auto functions =
      std::ranges::count(group.formula.steps, Formula::Step::Kind::Apply, &Formula::Step::kind);
  Cost cost = {anchor_operations(group, sizes) + static_cast<double>(functions) * results};

  const bool gathers =
      group.anchor && group.anchor->is<op::Gather, op::GatherElements, op::GatherNd>();
  for (const Operand& input : group.inputs) {
    const bool is_table = gathers && &input == group.inputs.data();
    const double read = is_table ? std::min(sizes.distinct(input), results) : sizes.distinct(input);
    cost.bytes += read * static_cast<double>(size_of(input.dtype));
  }
  for (const Operand& output : group.outputs) {
    cost.bytes += sizes.count(output) * static_cast<double>(size_of(output.dtype));
  }
  return cost;
}

}  // namespace conrod::plan
