// The only stage of top_k.cuh, for a few short rows: a warp takes an element, and finds its place
// by counting those that come sooner.
#include "top_k.cuh"

KERNEL {
  Index row = row_of_thread(args);
  const Index own = peel(row, COLUMNS);
  begin();
  if (row >= ROWS) return;
  const Key key = key_at(args, row, own);
  Index sooner = 0;
  UNROLL for (int first = 0; first < MOST_COLUMNS; first += LANES) {
    const Index other = first + lane();
    const Key theirs = key_at(args, row, other < COLUMNS ? other : own);
    sooner += (theirs > key) | ((theirs == key) & (other < own));
  }
  sooner = across_lanes(sooner, [](Index a, Index b) { return a + b; });
  if (lane() == 0 && sooner < K) put(args, row, 0, sooner, key, own);
}
