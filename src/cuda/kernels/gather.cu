// Every kind of gather: Output(row, column) is X(row, column), moved along DEPTH axes by the tuple
// Indices(row, axis). There are ROWS by COLUMNS results.
#include "indices.cuh"

KERNEL {
  Index row = thread_number(args);
  const Index column = peel(row, over_up(COLUMNS, WIDTH)) * WIDTH;
  begin();
  if (row >= ROWS) return;
  Index shift;
  if (follow_indices(args, row, shift)) {
    finish(args, {row}, column, X::load(args, {row}, column, shift));
  } else {
    finish(args, {row}, column, Splat<X::Value>{});
  }
}
