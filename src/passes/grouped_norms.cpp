#include "passes/match.h"
#include "passes/optimise.h"

namespace conrod::passes {
namespace {

/// [N, groups, the rest] of [N, C, pixels...], as PyTorch exports a group norm.
bool norms_merged_groups(const Node& node) {
  const auto* norm = node.op.as<op::Norm>();
  if (norm == nullptr || norm->axes != ir::Axes{2}) return false;
  const Value merged = node.inputs[0];
  if (merged.rank() != 3 || merged.from<op::Reshape>() == nullptr) return false;
  const Value x = input_of(merged);
  const Dim& groups = merged.dim(1);
  return x.rank() >= 3 && x.dim(0) == merged.dim(0) && groups.is_constant() && groups != 0 &&
         x.dim(1).is_multiple_of(groups.value());
}

Value with_pixels_apart(Rewriter& b, Value value) {
  if (!norms_merged_groups(*value.node)) return {};
  const Value x = input_of(input_of(value));
  Dims shape = x.shape();
  shape[1] = shape[1] / value.dim(1);
  shape.insert(shape.begin() + 1, value.dim(1));
  op::Norm norm = *value.from<op::Norm>();
  for (int axis = 3; axis < std::ssize(shape); ++axis) norm.axes.push_back(axis);
  return b.reshape(b(norm, {b.reshape(x, shape)}), value.shape());
}

}  // namespace

void unmerge_grouped_norms(ir::Graph& graph) {
  if (ir::any_node(graph, &norms_merged_groups) == nullptr) return;
  change_subgraphs(graph, &unmerge_grouped_norms);
  Rewriter(graph).sweep(&with_pixels_apart);
}

}  // namespace conrod::passes
