// Pads the RANK outer axes of X, of IN_SIZES and IN_STRIDES, by BEFORE and up to OUT_SIZES.
// The output has ROWS rows of COLUMNS elements, which are not padded. MODE is an `op::Pad::Mode`.
#include "kernel.cuh"

enum { CONSTANT, EDGE, REFLECT, WRAP };

INLINE Index wrapped(Index at, Index period) { return (at % period + period) % period; }

INLINE Index source_of(Index at, Index size) {
  if (MODE == EDGE) return fn_min(fn_max(at, Index(0)), size - 1);
  if (MODE == WRAP) return wrapped(at, size);
  if (MODE == CONSTANT) return at;
  const Index phase = size > 1 ? wrapped(at, 2 * size - 2) : 0;
  return phase < size ? phase : 2 * size - 2 - phase;
}

KERNEL {
  Index row = thread_number(args);
  const Index column = peel(row, over_up(COLUMNS, WIDTH)) * WIDTH;
  begin();
  if (row >= ROWS) return;
  Index rest = row, shift = 0;
  bool inside = true;
  UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
    const Index at = source_of(peel(rest, OUT_SIZES(axis)) - BEFORE(axis), IN_SIZES(axis));
    inside &= at >= 0 && at < IN_SIZES(axis);
    shift += at * IN_STRIDES(axis);
  }
  if (inside) {
    finish(args, {row}, column, X::load(args, {}, column, shift));
  } else {
    finish(args, {row}, column, Splat<X::Value>{Fill::load(args, {}, 0)[0]});
  }
}
