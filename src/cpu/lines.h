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

/// A softmax or a norm with its vectors across the lines. Null unless they lie side by side.
LaunchPtr bind_bands(const Problem& problem, Lines lines);

}  // namespace conrod::cpu
