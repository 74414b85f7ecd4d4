// The inverse of gather.cu: combines Updates(row, column) by COMBINE into Output(row, column),
// moved by the Indices, unless it is to REPLACE. The output already holds the data.
#include "indices.cuh"

using Stored = Output::Stored;

/// Elements narrower than a word are exchanged inside the word that holds them.
INLINE void combine_atomically(Stored* target, Output::Value update) {
  using Word = Choose<sizeof(Stored) == 8, u64, u32>::Type;
  const u64 skew = reinterpret_cast<u64>(target) % sizeof(Word);
  Word* word = reinterpret_cast<Word*>(reinterpret_cast<char*>(target) - skew);
  for (Word seen = *word;;) {
    Stored parts[sizeof(Word) / sizeof(Stored)];
    memcpy(parts, &seen, sizeof seen);
    Stored& part = parts[skew / sizeof(Stored)];
    part = narrow<Stored>(COMBINE(widen(part), update));
    Word wanted;
    memcpy(&wanted, parts, sizeof wanted);
    const Word found = atomicCAS(word, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

KERNEL {
  // Always forwards, so that the last of several updates to one element tends to stay.
  Index row = Index(blockIdx.x) * THREADS + Index(threadIdx.x);
  const Index column = peel(row, COLUMNS);
  begin();
  Index shift;
  if (row >= ROWS || !follow_indices(args, row, shift)) return;
  Stored* target = Output::address(args, {row}, column) + shift;
  const Output::Value update = Updates::load(args, {row}, column)[0];
  if (REPLACE) {
    *target = narrow<Stored>(update);
  } else {
    combine_atomically(target, update);
  }
}
