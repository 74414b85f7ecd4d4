// Elementwise work and copies, over COUNT elements in the output's order.
// The anchor, if there is one, is a list of LISTED VALUES or else counts up from 0.
#include "kernel.cuh"

KERNEL {
  const Index first = thread_number(args) * WIDTH;
  begin();
  if (first >= COUNT) return;
  Vector<long long, WIDTH> anchor;
  UNROLL for (int i = 0; i < WIDTH; i++) anchor.at[i] = LISTED ? VALUES(first + i) : first + i;
  finish(args, {}, first, anchor);
}
