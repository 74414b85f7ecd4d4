// The rewrite rules. Each is given a value whose operation is the one that its row of the table in
// optimise.cpp names, and gives a better way to compute it, or nothing.
#pragma once

#include "passes/match.h"

namespace conrod::passes {

// views.cpp
Value view_of_uniform(Rewriter& b, Value value);
Value merge_reshapes(Rewriter& b, Value value);
Value merge_transposes(Rewriter& b, Value value);
Value merge_broadcasts(Rewriter& b, Value value);
Value merge_slices(Rewriter& b, Value value);
Value slice_of_concat(Rewriter& b, Value value);
Value flatten_concat(Rewriter& b, Value value);
Value concat_of_slices(Rewriter& b, Value value);
Value concat_of_copies(Rewriter& b, Value value);

// gathers.cpp
Value gather_as_slice(Rewriter& b, Value value);
Value gather_elements_as_slice(Rewriter& b, Value value);
Value gather_by_ranks(Rewriter& b, Value value);
Value slice_of_gather(Rewriter& b, Value value);

// algebra.cpp
Value shrink_operands(Rewriter& b, Value value);
Value constant_to_the_right(Rewriter& b, Value value);
Value drop_identity(Rewriter& b, Value value);
Value merge_casts(Rewriter& b, Value value);
Value merge_factors(Rewriter& b, Value value);
Value simplify_power(Rewriter& b, Value value);
Value simplify_where(Rewriter& b, Value value);
Value multiply_by_reciprocal(Rewriter& b, Value value);

// windows.cpp
Value transpose_before_pad(Rewriter& b, Value value);
Value pad_into_conv(Rewriter& b, Value value);
Value pad_into_pool(Rewriter& b, Value value);
Value pool_as_reduce(Rewriter& b, Value value);

// gelu.cpp
Value recognise_gelu(Rewriter& b, Value value);

// norms.cpp
Value recognise_norm(Rewriter& b, Value value);
Value centre_into_norm(Rewriter& b, Value value);
Value recognise_softmax(Rewriter& b, Value value);
Value drop_softmax_shift(Rewriter& b, Value value);

// attention.cpp
Value recognise_attention(Rewriter& b, Value value);
Value simplify_attention(Rewriter& b, Value value);

// epilogues.cpp
Value map_before_transpose(Rewriter& b, Value value);
Value map_before_reshape(Rewriter& b, Value value);

// weights.cpp
Value scale_into_weights(Rewriter& b, Value value);
Value product_of_stack(Rewriter& b, Value value);
Value merge_biases(Rewriter& b, Value value);
Value merge_siblings(Rewriter& b, Value value);

}  // namespace conrod::passes
