// Operations on many values at once, which are stacked along a new first axis.
#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace conrod::passes {

/// An input of the copies of an operation: their own inputs stacked, or one that they all share.
struct Operand {
  Value value;
  bool stacked = false;
};

/// Whether `stack_op` can run `node`, where `stacked` says which of its inputs are.
bool is_stackable(const Node& node, const std::vector<bool>& stacked);
/// The stacked results of `count` copies of `node`.
Values stack_op(ir::Builder& b, const Node& node, const std::vector<Operand>& inputs,
                int64_t count);

/// `x` with its axis `from` moved to the place `to`.
Value move_axis(ir::Builder& b, Value x, int from, int to);
Dims with_first(const Dim& first, Dims dims);

}  // namespace conrod::passes
