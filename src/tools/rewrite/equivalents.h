// What a release of TensorRT lacks, in terms of what it has.
#pragma once

#include "tools/check/target.h"
#include "tools/rewrite/draft.h"
#include "tools/rewrite/rewritten.h"

namespace conrod::tools::rewrite {

/// Spells out the operators that `target` lacks, in subgraphs too, wherever there is an equivalent.
/// Adds them to `spelt`, and says whether there were any.
bool spell_out(onnx::Graph& graph, Ledger& ledger, const Target& target, Census& spelt);

/// A `Rule`: as transposes, sums and matrix products.
std::string spell_einsum(Draft& draft, const onnx::Node& node);

/// Carries as float32 the uint8 inputs that are only moved about until they are cast. Where
/// `target` has no uint8 at all, the inputs themselves become float32: gives their names.
Strings widen_bytes(onnx::Graph& graph, const Target& target);

}  // namespace conrod::tools::rewrite
