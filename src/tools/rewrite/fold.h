#pragma once

#include "lower/analysis.h"
#include "tools/rewrite/draft.h"

namespace conrod::tools::rewrite {

/// The analysed model's graph, less all that lowering saw through: constants are folded, equal
/// values shared, decided Ifs inlined and one-trip loops unrolled. `flatten` also inlines functions
/// and unrolls loops whose values change shape.
///
/// No two tensors of the result share a name, even in subgraphs. It fills `ledger` for them.
onnx::Graph fold(const lower::Analysis& analysis, Ledger& ledger, bool flatten);

}  // namespace conrod::tools::rewrite
