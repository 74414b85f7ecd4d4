#include "cuda/rows.h"

#include <algorithm>
#include <bit>

#include "cuda/tactics.h"

namespace conrod::cuda {

Indexing rows_along(const plan::Operand& x, const ir::Axes& along) {
  Indexing indexing(2);
  for (const int axis : memory_order(x)) indexing[std::ranges::count(along, axis)].push_back(axis);
  return indexing;
}

int64_t power_of_two_within(int64_t count, int64_t most) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(count, 1, most)));
}

Grid row_grid(Source& source, const ir::Dim& rows, int lanes) {
  source.constant("LANES", lanes);
  return Grid::covering(rows * lanes, lanes > 32 ? lanes : 128);
}

void define_rows(Source& source, const plan::Operand& x, const Indexing& indexing, int width) {
  source.input("X", 0, x, indexing, width);
  source.size("ROWS", extent(x.shape, indexing[0])).size("COLUMNS", extent(x.shape, indexing[1]));
}

}  // namespace conrod::cuda
