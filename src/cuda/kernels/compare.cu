// Holds the COUNT elements of Actual against Expected. Each block gives two sums of squares, of the
// differences and of Expected, as Output(block, 0) and Output(block, 1).
#include "lanes.cuh"

KERNEL {
  begin();
  double sums[2] = {};
  for (Index i = thread_number(args); i < COUNT; i += Index(gridDim.x) * THREADS) {
    const double a = Actual::load(args, {}, i)[0], b = Expected::load(args, {}, i)[0];
    if (!isfinite(a) && !isfinite(b)) continue;
    sums[0] += (a - b) * (a - b);
    sums[1] += b * b;
  }
  for (int which = 0; which < 2; which++) {
    const double total = across_lanes(sums[which], [](double a, double b) { return a + b; });
    if (lane() == 0) finish(args, {Index(blockIdx.x)}, which, Splat<double>{total});
  }
}
