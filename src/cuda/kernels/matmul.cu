// The plain product, which every faster one is held against: BATCH times A(batch, row, k) by
// B(batch, k, column), of ROWS by DEPTH and DEPTH by COLUMNS.
#include "kernel.cuh"

KERNEL {
  Index batch = thread_number(args);
  const Index column = peel(batch, over_up(COLUMNS, WIDTH)) * WIDTH;
  const Index row = peel(batch, ROWS);
  begin();
  if (batch >= BATCH) return;
  Vector<decltype(A::Value{} * B::Value{}), WIDTH> sums = {};
  _Pragma("unroll 4") for (Index k = 0; k < DEPTH; k++) {
    const A::Value a = A::load(args, {batch, row}, k)[0];
    const B::Loaded b = B::load(args, {batch, k}, column);
    UNROLL for (int i = 0; i < WIDTH; i++) sums.at[i] += a * b[i];
  }
  finish(args, {batch, row}, column, sums);
}
