// A later stage of top_k.cuh. Keys and Sources(row, run, place) have RUNS runs for each of the
// ROWS, which hold up to LENGTH of SPAN elements. Each MERGED of them become one. LANES threads
// take an entry, and find its place by searching the other runs.
#include "top_k.cuh"

INLINE Index length_of(const Args& args, Index run) { return fn_min(LENGTH, COLUMNS - run * SPAN); }

KERNEL {
  Index row = row_of_thread(args);
  const Index place = peel(row, LENGTH);
  const Index run = peel(row, RUNS);
  const Index merged = over(run, MERGED);
  const bool exists = row < ROWS && place < length_of(args, run);
  begin();
  const Key key = exists ? Keys::load(args, {row, run}, place)[0] : 0;
  const Index end = exists ? fn_min(RUNS, (merged + 1) * MERGED) : 0;
  Index sooner = 0;
  for (Index other = merged * MERGED + lane(); other < end && sooner < K; other += LANES) {
    Index low = other == run ? place : 0, high = other == run ? place : length_of(args, other);
    while (low < high) {
      const Index middle = low + over(high - low, 2);
      const Key theirs = Keys::load(args, {row, other}, middle)[0];
      if (theirs > key || (theirs == key && other < run)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    sooner += low;
  }
  sooner = across_lanes(sooner, [](Index a, Index b) { return a + b; });
  if (exists && lane() == 0 && sooner < K)
    put(args, row, merged, sooner, key, Sources::load(args, {row, run}, place)[0]);
}
