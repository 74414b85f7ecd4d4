#pragma once

#include "cpu/loops.h"
#include "cpu/recipe.h"

namespace conrod::cpu {

/// Loops over the input and the output, in the order of the input's memory.
struct Lines {
  /// The axes that the operation works along, and the others.
  Loops along;
  Loops across;
};

Lines lines_of(const Problem& problem);
simd::Fold fold_of(const ir::op::Reduce& reduce);

/// A softmax, a norm or a reduction with its vectors across the lines. Null unless those lie side
/// by side, or are short enough to be turned so.
LaunchPtr bind_bands(const Problem& problem);

}  // namespace conrod::cpu
