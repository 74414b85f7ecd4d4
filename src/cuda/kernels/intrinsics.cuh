// The PTX that kernels for any card need. Kernels include no CUDA header, so NVRTC needs no
// toolkit.
#pragma once

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

struct half {
  u16 bits;
};
struct bfloat {
  u16 bits;
};

struct Pixel {
  int w, h, d, n;
};

/// A kernel may start while those before it still run. It must touch nothing but constants until
/// this returns.
INLINE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// A load that stays where it is written. ptxas sinks a read-only one below the wait for earlier
/// kernels, onto the critical path.
INLINE float4 load_in_order(const float* from) {
  float4 v;
  asm volatile("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
               : "l"(from)
               : "memory");
  return v;
}

INLINE void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

/// Four integers as the bytes of a word, each clamped to 0 to 255.
INLINE u32 narrow_quad(int a, int b, int c, int d) {
  u32 quad;
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(quad) : "r"(d), "r"(c));
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %0;" : "+r"(quad) : "r"(b), "r"(a));
  return quad;
}

INLINE float widen(half x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

INLINE float widen(bfloat x) { return __uint_as_float(u32(x.bits) << 16); }

/// Two 16-bit floats in a word, the first in its low half.
INLINE u32 narrow_pair(half, float first, float second) {
  u32 pair;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
#else
  asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
      : "=r"(pair)
      : "f"(first), "f"(second));
#endif
  return pair;
}

INLINE u32 narrow_pair(bfloat, float first, float second) {
#if __CUDA_ARCH__ >= 800
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
#else
  const auto round = [](float x) {
    const u32 bits = __float_as_uint(x);
    return x != x ? 0x7fffU : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return round(first) | round(second) << 16;
#endif
}

INLINE float widen_pair(half, u32 pair, int which) {
  u16 first, second;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(first), "=h"(second) : "r"(pair));
  return widen(half{which == 0 ? first : second});
}

INLINE float widen_pair(bfloat, u32 pair, int which) {
  return __uint_as_float(which == 0 ? pair << 16 : pair & 0xffff0000);
}

/// NaN if either is.
INLINE float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

INLINE float min_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a < b || a != a ? a : b;
#endif
}

template <class Half>
INLINE u32 max_pair(Half kind, u32 a, u32 b) {
  return narrow_pair(kind, max_or_nan(widen_pair(kind, a, 0), widen_pair(kind, b, 0)),
                     max_or_nan(widen_pair(kind, a, 1), widen_pair(kind, b, 1)));
}

#if __CUDA_ARCH__ >= 800
INLINE u32 max_pair(half, u32 a, u32 b) {
  asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

INLINE u32 max_pair(bfloat, u32 a, u32 b) {
  asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}
#endif

/// Within 2^-11 of the result.
INLINE float rough_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Within 2 ulp, but with no subnormal results.
INLINE float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INLINE float quick_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
