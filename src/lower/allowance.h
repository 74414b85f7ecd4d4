// How much work a model's size justifies, so that a small file cannot ask for any amount.
#pragma once

#include "lower/context.h"

namespace conrod::lower {

/// Enters it in the ledger of a new `graph`. Fails if the model has too many nodes.
void set_allowance(const Context& context, const ir::Graph& graph);

/// Fails if `depth` subgraphs and calls, one inside the other, are too many.
void check_nesting(int64_t depth);

/// Counts one more node, and fails if the allowance is used up.
void charge_node(const ir::Graph& graph);

}  // namespace conrod::lower
