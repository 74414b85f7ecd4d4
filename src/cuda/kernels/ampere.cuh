// The PTX for warp-wide matrix products and background copies. sm_75 has neither in this form,
// and makes do with smaller products and plain copies.
#pragma once

#include "intrinsics.cuh"

INLINE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

/// Starts to copy 16 bytes into shared memory, or to zero them if not `valid`.
INLINE void copy_async(u32 to, const void* from, bool valid) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(valid ? 16 : 0)
               : "memory");
#else
  *static_cast<uint4*>(__cvta_shared_to_generic(to)) =
      valid ? __ldg(static_cast<const uint4*>(from)) : uint4{};
#endif
}

INLINE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int PENDING>
INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

/// Four 8x8 matrices. Each lane names one of their rows.
INLINE void load_matrices(u32 (&m)[4], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(row)
               : "memory");
}
INLINE void load_matrices_transposed(u32 (&m)[4], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(row)
               : "memory");
}

// d (16x8) += a (16 rows of 32 bytes) b (8 rows of 32 bytes)^T, for each type of `a`.
// clang-format off
#if __CUDA_ARCH__ >= 800
#define MMA(shape, sum, types, kind)                                                     \
  asm("mma.sync.aligned." shape ".row.col." sum types "." sum                            \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
      : kind(d[0]), kind(d[1]), kind(d[2]), kind(d[3])                                   \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

INLINE void mma(half, float* d, const u32 (&a)[4], u32 b0, u32 b1) {
  MMA("m16n8k16", "f32", ".f16.f16", "+f");
}
INLINE void mma(bfloat, float* d, const u32 (&a)[4], u32 b0, u32 b1) {
  MMA("m16n8k16", "f32", ".bf16.bf16", "+f");
}
INLINE void mma(unsigned char, int* d, const u32 (&a)[4], u32 b0, u32 b1) {
  MMA("m16n8k32", "s32", ".u8.s8", "+r");
}
#else
INLINE void mma(half, float* d, const u32 (&a)[4], u32 b0, u32 b1) {
  UNROLL for (int k = 0; k < 2; k++) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(k == 0 ? b0 : b1));
  }
}
INLINE void mma(unsigned char, int* d, const u32 (&a)[4], u32 b0, u32 b1) {
  UNROLL for (int i = 0; i < 4; i++) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(d[i % 2 * 2]), "+r"(d[i % 2 * 2 + 1])
        : "r"(a[i]), "r"(i < 2 ? b0 : b1));
  }
}
#endif
// clang-format on
