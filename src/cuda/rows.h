// Kernels that take a tensor row by row, as lanes.cuh does.
#pragma once

#include "cuda/generated.h"

namespace conrod::cuda {

/// The axes of `x` that are not in `along`, and then those that are, each in memory's order.
Indexing rows_along(const plan::Operand& x, const ir::Axes& along);

/// The least power of two that covers `count`, or else `most`.
int64_t power_of_two_within(int64_t count, int64_t most);

/// Defines LANES, and gives that many threads to each row.
Grid row_grid(Source& source, const ir::Dim& rows, int lanes);

/// Defines the first input as X, with its ROWS and COLUMNS.
void define_rows(Source& source, const plan::Operand& x, const Indexing& indexing, int width);

}  // namespace conrod::cuda
