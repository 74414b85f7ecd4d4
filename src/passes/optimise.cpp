#include "passes/optimise.h"

#include <array>

#include "passes/batch.h"
#include "passes/padded.h"
#include "passes/rules.h"

namespace conrod::passes {
namespace {

using ir::OpKind;

/// Each stage runs until nothing changes, with its own rules and those of the stages before.
enum class Stage : uint8_t {
  /// Tidies up and recognises composite operations, while they still stand as they were written.
  Simplify,
  /// Moves Maps next to the operation that they can be fused with, or into its weights.
  Gather,
  /// Merges operations, now that their final form is known.
  Merge,
};

struct Rule {
  OpKind kind;
  Value (*apply)(Rewriter&, Value);
  Stage stage = Stage::Simplify;
};

/// The first rule that applies wins.
constexpr auto kRules = std::to_array<Rule>({
    {OpKind::Reshape, view_of_uniform},
    {OpKind::Reshape, merge_reshapes},
    {OpKind::Transpose, view_of_uniform},
    {OpKind::Transpose, merge_transposes},
    {OpKind::Transpose, transpose_before_pad},
    {OpKind::Broadcast, merge_broadcasts},
    {OpKind::Slice, view_of_uniform},
    {OpKind::Slice, merge_slices},
    {OpKind::Slice, slice_of_concat},
    {OpKind::Slice, slice_of_gather},
    {OpKind::Concat, flatten_concat},
    {OpKind::Concat, concat_of_slices},
    {OpKind::Concat, concat_of_copies},
    {OpKind::Gather, gather_as_slice},
    {OpKind::Gather, gather_by_ranks},
    {OpKind::GatherElements, gather_elements_as_slice},
    {OpKind::Map, shrink_operands},
    {OpKind::Map, constant_to_the_right},
    {OpKind::Map, drop_identity},
    {OpKind::Map, merge_casts},
    {OpKind::Map, merge_factors},
    {OpKind::Map, simplify_power},
    {OpKind::Map, simplify_where},
    {OpKind::Map, recognise_gelu},
    {OpKind::Map, recognise_norm},
    {OpKind::Map, recognise_softmax},
    {OpKind::Map, scale_into_weights, Stage::Gather},
    {OpKind::Map, merge_biases, Stage::Gather},
    {OpKind::Map, map_before_transpose, Stage::Gather},
    {OpKind::Map, map_before_reshape, Stage::Gather},
    {OpKind::Map, multiply_by_reciprocal, Stage::Gather},
    {OpKind::Norm, centre_into_norm},
    {OpKind::Softmax, drop_softmax_shift},
    {OpKind::MatMul, recognise_attention},
    {OpKind::MatMul, product_of_stack},
    {OpKind::MatMul, merge_siblings, Stage::Merge},
    {OpKind::CodedMatMul, merge_siblings, Stage::Merge},
    {OpKind::Attention, simplify_attention},
    {OpKind::Conv, pad_into_conv},
    {OpKind::Conv, merge_siblings, Stage::Merge},
    {OpKind::Pool, pad_into_pool},
    {OpKind::Pool, pool_as_reduce},
});

void apply_rules(ir::Graph& graph, Stage stage) {
  rewrite_fully(graph, [&](Rewriter& rewriter, Value value) {
    for (const Rule& rule : kRules) {
      if (rule.kind != value.node->op.kind() || rule.stage > stage) continue;
      if (const Value better = rule.apply(rewriter, value)) return better;
    }
    return Value();
  });
}

}  // namespace

void optimise(ir::Graph& graph) {
  change_subgraphs(graph, [](ir::Graph& subgraph) { optimise(subgraph); });
  apply_rules(graph, Stage::Simplify);
  if (fix_padded_sizes(graph)) apply_rules(graph, Stage::Simplify);
  batch_repeats(graph);
  apply_rules(graph, Stage::Gather);
  apply_rules(graph, Stage::Merge);
}

}  // namespace conrod::passes
