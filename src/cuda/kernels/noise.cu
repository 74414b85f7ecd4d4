// Fills the COUNT elements of Output for a trial: from SEED, floats in [-1, 1] and bytes below 64.
// Other types may be indices, and get 0.
#include "kernel.cuh"

INLINE u32 scrambled(u32 x) {
  x = (x ^ x >> 16) * 0x7feb352d;
  x = (x ^ x >> 15) * 0x846ca68b;
  return x ^ x >> 16;
}

KERNEL {
  const Index i = thread_number(args);
  begin();
  const float value = int(scrambled(u32(i) + scrambled(u32(SEED)))) * 0x1p-31f;
  const float other = SAME<Output::Value, unsigned char> ? 31.5f * (value + 1) : 0;
  if (i < COUNT) finish(args, {}, i, Splat<float>{IS_FLOAT<Output::Value> ? value : other});
}
