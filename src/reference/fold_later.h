// A graph keeps every constant that was ever folded until its dead nodes are removed. Weights that
// are cast, scaled and transposed would so be held three times over. These functions leave such
// work as nodes, and do it once the graph shows what can be let go.
#pragma once

#include "ir/builder.h"

namespace conrod::reference {

/// An `ir::Folder` like `fold`, but work that makes large constants of others waits as a node.
std::optional<ir::Values> fold_later(ir::Builder& builder, const ir::Op& op,
                                     const ir::Values& inputs, const std::vector<ir::Type>& types);

/// If `value` waits, its node becomes a Constant now, on the allowance of `graph`.
void fold_now(const ir::Graph& graph, ir::Value value);

/// Folds all that waits, and lets go of each constant after its last use. It removes dead nodes.
void fold_waiting(ir::Graph& graph);

}  // namespace conrod::reference
