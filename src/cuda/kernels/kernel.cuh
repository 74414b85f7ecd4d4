// What every kernel starts from. "group.cuh" is generated for each group: it defines the names in
// capitals that a kernel's header lists, its operands, and the group's formula as `Epilogue`.
#pragma once

#include "group.cuh"

#define KERNEL \
  extern "C" __global__ void __launch_bounds__(THREADS) run(const __grid_constant__ Args args)

INLINE void begin() {
  wait_for_earlier_kernels();
  admit_next_kernel();
}

/// Which of `count` pieces of work to take in this `turn`.
INLINE u32 in_direction(const Args& args, u32 turn, u32 count) {
  return args.backwards ? count - 1 - turn : turn;
}

INLINE u32 block_number(const Args& args) { return in_direction(args, blockIdx.x, gridDim.x); }

INLINE Index thread_number(const Args& args) {
  return Index(block_number(args)) * THREADS + Index(threadIdx.x);
}

/// Applies the formula to the anchor's `values`, and stores the result.
template <class Values>
INLINE void finish(const Args& args, const Row& row, Index column, const Values& values,
                   const Epilogue::Loaded& loaded) {
  Vector<Epilogue::Result, WIDTH> results;
  UNROLL for (int i = 0; i < WIDTH; i++) results.at[i] = Epilogue::apply(values[i], loaded, i);
  Output::store(args, row, column, results);
}

template <class Values>
INLINE void finish(const Args& args, const Row& row, Index column, const Values& values) {
  finish(args, row, column, values, Epilogue::load(args, row, column));
}

/// Makes a negative index count from the end. False, and reported, if it is out of range.
INLINE bool resolve(const Args& args, long long index, Index size, Index& position) {
  position = Index(index < 0 ? index + size : index);
  if (index >= -size && index < size) return true;
  *args.fault = {args.site, index, size};
  return false;
}
