// The rules of `simplify`. Each is a `Rule`, and holds for every shape that the model allows.
#pragma once

#include "tools/rewrite/draft.h"

namespace conrod::tools::rewrite {

// These leave every number as it was.

std::string drop_identity(Draft& draft, const onnx::Node& node);
std::string merge_casts(Draft& draft, const onnx::Node& node);
std::string merge_concats(Draft& draft, const onnx::Node& node);
std::string merge_transposes(Draft& draft, const onnx::Node& node);
std::string merge_slices(Draft& draft, const onnx::Node& node);
/// Reshape, Squeeze and their like in a row, or with a computed shape.
std::string merge_views(Draft& draft, const onnx::Node& node);
std::string fix_expanded_shape(Draft& draft, const onnx::Node& node);
/// A vector of sizes that is computed the long way round.
std::string shorten_sizes(Draft& draft, const onnx::Node& node);
std::string pad_in_convolution(Draft& draft, const onnx::Node& node);

// These may change the rounding.

/// A batch norm, a constant factor or a constant term after a convolution or a product.
std::string fold_into_weights(Draft& draft, const onnx::Node& node);
std::string make_gemm(Draft& draft, const onnx::Node& node);

/// A constant shape that makes Reshape turn `from` into `to`, if there is one. It holds for empty
/// tensors too, unless the model already has a -1 at `open_axis`.
std::optional<Shape> constant_shape(const ir::Dims& from, const ir::Dims& to,
                                    int64_t open_axis = -1);

/// Applies them all to a graph and its subgraphs, until none applies.
void apply_rules(onnx::Graph& graph, Ledger& ledger, bool may_round);

}  // namespace conrod::tools::rewrite
