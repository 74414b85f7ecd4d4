// Independent chains of multiply-adds, enough of them to fill a core's pipelines.
enum { kChains = 12 };
typedef float Vector __attribute__((vector_size(4 * LANES)));

// Gives the floating-point operations that it did.
double multiply_add(long rounds) {
  static volatile float unknown = 0.5F;
  const Vector half = (Vector){0} + unknown;
  Vector sums[kChains];
  for (int chain = 0; chain < kChains; ++chain) sums[chain] = half + (float)chain;
  for (long round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (int chain = 0; chain < kChains; ++chain) sums[chain] = sums[chain] * half + half;
  }
  for (int chain = 1; chain < kChains; ++chain) sums[0] += sums[chain];
  volatile Vector kept = sums[0];
  (void)kept;
  return 2.0 * LANES * kChains * (double)rounds;
}
