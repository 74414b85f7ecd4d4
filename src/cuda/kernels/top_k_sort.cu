// The first stage of top_k.cuh: each block sorts a run of THREADS elements.
#include "top_k.cuh"

struct Entry {
  Key key;
  u32 thread;
};

KERNEL {
  Index row = blockIdx.x;
  const Index run = peel(row, over_up(COLUMNS, THREADS));
  const Index first = run * THREADS;
  begin();
  Entry entry = {0, threadIdx.x};
  if (first + Index(threadIdx.x) < COLUMNS) entry.key = key_at(args, row, first + threadIdx.x);
  entry = sort_block(entry, [](const Entry& a, const Entry& b) {
    return (a.key > b.key) | ((a.key == b.key) & (a.thread < b.thread));
  });
  if (Index(threadIdx.x) < fn_min(K, COLUMNS - first))
    put(args, row, run, threadIdx.x, entry.key, first + entry.thread);
}
