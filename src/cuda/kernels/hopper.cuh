// The PTX for Hopper's barriers, bulk copies and warpgroup-wide matrix products. Shared memory is
// addressed by 32-bit offsets.
#pragma once

#include "scalar.cuh"

struct alignas(64) TensorMap {
  u64 opaque[16];
};

/// True in one lane of the warp.
INLINE bool elect() {
  u32 chosen;
  asm volatile("{.reg .pred p; elect.sync _|p, ~0; selp.u32 %0, 1, 0, p;}" : "=r"(chosen));
  return chosen;
}

template <int COUNT>
INLINE void init_barriers(u32 first, u32 arrivals) {
  // Unrolled in one thread: spread over lanes, this compiles to a loop with a fence for each.
  UNROLL for (int i = 0; i < COUNT; i++) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(first + 8 * i), "r"(arrivals)
                 : "memory");
  }
  if (COUNT > 0) asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

INLINE void arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

INLINE void arrive_expecting(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

INLINE void await(u32 barrier, u32 parity) {
  asm volatile(
      "{.reg .pred p; L: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra L;}" ::"r"(
          barrier),
      "r"(parity)
      : "memory");
}

/// A meeting of THREADS threads, at which those that only announce do not wait.
template <int COUNT>
INLINE void announce() {
  asm volatile("bar.arrive 0, %0;" ::"n"(COUNT) : "memory");
}
template <int COUNT>
INLINE void await_announcements() {
  asm volatile("bar.sync 0, %0;" ::"n"(COUNT) : "memory");
}

INLINE void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}
INLINE void await_cluster() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

/// The same address in another block of the cluster.
INLINE u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

INLINE void send(u32 to, u32 barrier, uint4 v) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, "
      "[%1];" ::"r"(to),
      "r"(barrier), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
      : "memory");
}

template <int COUNT>
INLINE void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}
template <int COUNT>
INLINE void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

INLINE void prefetch(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

INLINE void prefetch_bytes(const char* from, u32 bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

#define BULK_LOAD(mode) "cp.async.bulk" mode ".shared::cluster.global.mbarrier::complete_tx::bytes "

INLINE void load_bytes(u32 to, const char* from, u32 barrier, u32 bytes) {
  asm volatile(BULK_LOAD("") "[%0], [%1], %3, [%2];" ::"r"(to), "l"(from), "r"(barrier), "r"(bytes)
               : "memory");
}

INLINE void load_rows(u32 to, const TensorMap& map, u32 barrier, int column, int row) {
  asm volatile(BULK_LOAD(".tensor.2d") "[%0], [%1, {%3, %4}], [%2];" ::"r"(to), "l"(&map),
               "r"(barrier), "r"(column), "r"(row)
               : "memory");
}

/// Loads the pixels that follow `at` in the map's box, each moved by `tap`.
template <bool HAS_DEPTH>
INLINE void load_pixels(u32 to, const TensorMap& map, u32 barrier, int channel, Pixel at,
                        Pixel tap) {
  if constexpr (HAS_DEPTH) {
    asm volatile(
        BULK_LOAD(
            ".tensor.5d.im2col") "[%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};" ::"r"(to),
        "l"(&map), "r"(barrier), "r"(channel), "r"(at.w), "r"(at.h), "r"(at.d), "r"(at.n),
        "h"(u16(tap.w)), "h"(u16(tap.h)), "h"(u16(tap.d))
        : "memory");
  } else {
    asm volatile(
        BULK_LOAD(".tensor.4d.im2col") "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
        "l"(&map), "r"(barrier), "r"(channel), "r"(at.w), "r"(at.h), "r"(at.n), "h"(u16(tap.w)),
        "h"(u16(tap.h))
        : "memory");
  }
}

/// Lets the tensor cores see what this thread has put into shared memory.
INLINE void publish_to_products() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING>
INLINE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/// Stops the compiler from moving uses of `value` across this point.
INLINE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
INLINE void pin(int& value) { asm volatile("" : "+r"(value)::"memory"); }
INLINE void pin(u32& value) { asm volatile("" : "+r"(value)::"memory"); }
template <class T, int N>
INLINE void pin(T (&values)[N]) {
  UNROLL for (T& value : values) pin(value);
}

// wgmma names every accumulator. The two descriptors come first, so the list grows only at its end.
// clang-format off
#define TEN(t) ",%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define BELOW_10 "%2,%3,%4,%5,%6,%7,%8,%9"
#define NAMES_32 BELOW_10 ",%10,%11,%12,%13,%14,%15,%16,%17"
#define NAMES_64 BELOW_10 TEN(1) TEN(2) ",%30,%31,%32,%33"
#define NAMES_96 BELOW_10 TEN(1) TEN(2) TEN(3) TEN(4)
#define NAMES_128 NAMES_96 TEN(5) ",%60,%61,%62,%63,%64,%65"
#define NAMES_160 NAMES_96 TEN(5) TEN(6) TEN(7) ",%80,%81"
#define NAMES_192 NAMES_96 TEN(5) TEN(6) TEN(7) TEN(8) ",%90,%91,%92,%93,%94,%95,%96,%97"
#define NAMES_224 NAMES_96 TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) ",%110,%111,%112,%113"
#define NAMES_256 NAMES_96 TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11) TEN(12)
#define FOUR(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3])
#define SIXTEEN(c, i) FOUR(c, i), FOUR(c, i + 4), FOUR(c, i + 8), FOUR(c, i + 12)
#define SUMS_32(c) SIXTEEN(c, 0)
#define SUMS_64(c) SUMS_32(c), SIXTEEN(c, 16)
#define SUMS_96(c) SUMS_64(c), SIXTEEN(c, 32)
#define SUMS_128(c) SUMS_96(c), SIXTEEN(c, 48)
#define SUMS_160(c) SUMS_128(c), SIXTEEN(c, 64)
#define SUMS_192(c) SUMS_160(c), SIXTEEN(c, 80)
#define SUMS_224(c) SUMS_192(c), SIXTEEN(c, 96)
#define SUMS_256(c) SUMS_224(c), SIXTEEN(c, 112)
#define WGMMA_AS(n, form, settings, c)                                                          \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n form " {" NAMES_##n "}, %0, %1, " settings \
               : "+l"(a), "+l"(b), SUMS_##n(c))
#define WGMMA(n)                                                                                 \
  if constexpr (N == n) {                                                                        \
    if constexpr (SAME<T, half>) WGMMA_AS(n, "k16.f32.f16.f16", "1, 1, 1, 0, 0;", "+f");         \
    else if constexpr (SAME<T, bfloat>) WGMMA_AS(n, "k16.f32.bf16.bf16", "1, 1, 1, 0, 0;", "+f"); \
    else WGMMA_AS(n, "k32.s32.u8.s8", "1;", "+r");                                               \
  }

/// d (64xN) += a (64 rows of 32 bytes) b (N rows of 32 bytes)^T, where `a` holds T. The operands are
/// given by their shared addresses over 16, and are swizzled in rows of ROW_BYTES. The swizzle
/// follows the address, so any row can be the first.
template <class T, int N, int ROW_BYTES, class Sum>
INLINE void wgmma(Sum (&d)[N / 2], u32 a_at, u32 b_at) {
  constexpr u64 SWIZZLE = ROW_BYTES == 128 ? 1 : ROW_BYTES == 64 ? 2 : 3;
  constexpr u64 LAYOUT = SWIZZLE << 62 | u64(8 * ROW_BYTES / 16) << 32;
  u64 a = LAYOUT | a_at, b = LAYOUT | b_at;
  WGMMA(32) WGMMA(64) WGMMA(96) WGMMA(128) WGMMA(160) WGMMA(192) WGMMA(224) WGMMA(256)
}

#define WGMMA_FROM_REGISTERS(type)                                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type " {%0,%1," BELOW_10  \
               TEN(1) TEN(2) ",%30,%31}, {%32,%33,%34,%35}, %36, 1, 1, 1, 1;"                   \
               : SUMS_64("+f") : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))

/// d (64x64) += a (64x16) b (16x64), with `a` in registers and the rows of `b` swizzled as above.
template <class Half>
INLINE void wgmma_from_registers(float (&d)[32], const u32 (&a)[4], u32 b_at) {
  const u64 b = 1ULL << 62 | 64ULL << 32 | 64ULL << 16 | b_at;
  if constexpr (SAME<Half, half>) WGMMA_FROM_REGISTERS("f16"); else WGMMA_FROM_REGISTERS("bf16");
}
// clang-format on
