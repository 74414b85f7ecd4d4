// The types that a graph declares, from those that lowering found.
#pragma once

#include "tools/rewrite/draft.h"

namespace conrod::tools::rewrite {

/// A free size has a name if it is that of one of the graph's inputs.
onnx::Type declared_type(const onnx::Graph& graph, const ir::Type& type);

/// Fills in what the outputs leave out, and mends what they get wrong. With `is_stale`, a declared
/// size gives way even where it is only in doubt.
void declare_outputs(onnx::Graph& graph, const Known& known, bool is_stale);

/// Drops each entry of `value_info` that contradicts what is known.
void drop_misdeclarations(onnx::Graph& graph, const Known& known);

/// Declares each inner tensor whose type is known. With `is_stale`, the others lose their sizes,
/// and so do those of subgraphs.
void declare_inner(onnx::Graph& graph, const Known& known, bool is_stale);

}  // namespace conrod::tools::rewrite
