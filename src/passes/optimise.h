#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace conrod::passes {

/// Does the work on weights that lowering left waiting. Where `runs` accepts a CodedMatMul, those
/// of a product that are quantised stay so. Those of integer layers stay bytes, for `decompose`.
void settle_weights(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs);

/// For a device with no kernels on 16-bit floats. Contractions and reductions of those compute in
/// Float32, and their results are not rounded again until something could tell.
void widen_halves(ir::Graph& graph);

/// For a device whose norms read channels-last tensors in place. A group norm keeps its channels
/// and its pixels on axes of their own, since merging those would take a copy.
void unmerge_grouped_norms(ir::Graph& graph);

/// Applies the rewrites that hold on any device until none applies, in subgraphs too.
void optimise(ir::Graph& graph);

/// Spells out in simpler operations each composite node, such as Attention, that `runs` refuses,
/// and takes quantised layers to integers where it accepts them.
void decompose(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs);

}  // namespace conrod::passes
