// A graph keeps every constant that was ever folded until its dead nodes are removed. Weights that
// are cast, scaled and transposed would so be held three times over. These functions leave such
// work as nodes, and do it once the graph shows what can be let go.
#pragma once

#include "ir/builder.h"

namespace conrod::reference {

/// An `ir::Folder` like `fold`, but work that makes large constants of others waits as a node.
std::optional<ir::Values> fold_later(ir::Builder& builder, const ir::Op& op,
                                     const ir::Values& inputs, const std::vector<ir::Type>& types);

/// Whether `value` is a constant, or follows from some by work that waits.
bool is_or_waits(ir::Value value);

/// If `value` waits, its node becomes a Constant now, on the allowance of `graph`.
void fold_now(const ir::Graph& graph, ir::Value value);

/// The elements of `value`, if it is a constant or waits and can be folded. Its nodes stay.
std::optional<Tensor> fold_aside(const ir::Graph& graph, ir::Value value);

/// If nothing uses `value`, a constant or one that waits, lets go of the constants that only it
/// needs.
void release_if_unused(const ir::Graph& graph, ir::Value value);

/// Folds all that waits, and lets go of each constant after its last use. It removes dead nodes.
void fold_waiting(ir::Graph& graph);

}  // namespace conrod::reference
