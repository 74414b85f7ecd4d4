// Chooses the instruction sets for which Highway compiles. Include it before Highway's headers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/simd/kernels.h"

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_COMPILE_ONLY_STATIC
#endif

/// The address of `table` as it was compiled for `isa`.
#define CONROD_TABLE_FOR(isa, table)                                               \
  std::array<decltype(&HWY_STATIC_DISPATCH(table)), 3>{                            \
      &HWY_STATIC_DISPATCH(table), HWY_CHOOSE_AVX2(table), HWY_CHOOSE_AVX3(table)} \
      .at(static_cast<size_t>(std::min(isa, Isa::Avx512)))

/// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define CONROD_UNROLL _Pragma("GCC unroll 32")
