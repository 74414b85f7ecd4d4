#pragma once

#include "kernel.cuh"

/// How far the tuple Indices(row, axis) moves along DEPTH axes of AXIS_SIZES and AXIS_STRIDES.
/// False if it leaves them.
INLINE bool follow_indices(const Args& args, Index row, Index& shift) {
  shift = 0;
  UNROLL for (int axis = 0; axis < DEPTH; axis++) {
    Index position;
    if (!resolve(args, Indices::load(args, {row}, axis)[0], AXIS_SIZES(axis), position))
      return false;
    shift += position * AXIS_STRIDES(axis);
  }
  return true;
}
