// What all the kernels share. Highway includes this once for each instruction set.
#if defined(CONROD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CONROD_VECTOR_INL_H
#undef CONROD_VECTOR_INL_H
#else
#define CONROD_VECTOR_INL_H
#endif

#include "cpu/simd/targets.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(kTag));
constexpr bool kIsAvx = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
static_assert(!HWY_ARCH_ARM_A64 || (HWY_TARGET != HWY_EMU128 && HWY_TARGET != HWY_SCALAR),
              "on Arm the portable kernels are NEON's");

HWY_INLINE Vec splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE Vec zero() { return hn::Zero(kTag); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(kTag, from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, kTag, to); }

/// Touches only the first `count` floats, which may exceed a vector. The other lanes are zero.
HWY_INLINE Vec load(const float* from, int64_t count) {
  if (count >= kLanes) return load(from);
  if constexpr (kIsAvx) return hn::MaskedLoad(hn::FirstN(kTag, count), kTag, from);
  float lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(float));
  return load(lanes);
}

HWY_INLINE void store(Vec value, float* to, int64_t count) {
  if (count >= kLanes) {
    store(value, to);
  } else if constexpr (kIsAvx) {
    hn::BlendedStore(value, hn::FirstN(kTag, count), kTag, to);
  } else {
    float lanes[kLanes];
    store(value, lanes);
    std::memcpy(to, lanes, count * sizeof(float));
  }
}

using WordTag = hn::RebindToSigned<Tag>;
using ByteTag = hn::Rebind<uint8_t, Tag>;

/// As `load`, for UInt8.
HWY_INLINE Vec load(const uint8_t* from, int64_t count) {
  uint8_t lanes[kLanes] = {};
  if (count < kLanes) from = static_cast<const uint8_t*>(std::memcpy(lanes, from, count));
  return hn::ConvertTo(kTag, hn::PromoteTo(WordTag(), hn::LoadU(ByteTag(), from)));
}

/// Stores the lowest byte of each whole number.
HWY_INLINE void store(Vec value, uint8_t* to, int64_t count) {
  // The sum holds the number in the last bits of its fraction.
  const auto words = hn::BitCast(hn::RebindToUnsigned<Tag>(), value + splat(3 << 22));
  const auto bytes = hn::TruncateTo(ByteTag(), words);
  if (count >= kLanes) return hn::StoreU(bytes, ByteTag(), to);
  uint8_t lanes[kLanes];
  hn::StoreU(bytes, ByteTag(), lanes);
  std::memcpy(to, lanes, count);
}

#if HWY_TARGET == HWY_AVX3
/// `low` and then `high` as BFloat16, on processors that have the instruction.
HWY_INLINE Vec rounded(Vec low, Vec high) {
  Vec both;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(low.raw), "v"(high.raw));
  return both;
}
#endif

/// The first `count` lanes, for many loads and stores that take the same.
class Lanes {
 public:
  HWY_INLINE explicit Lanes(int64_t count)
      : count_(count), mask_(hn::FirstN(kTag, std::min<int64_t>(count, kLanes))) {}

  HWY_INLINE Vec load(const float* from) const {
    return kMasksAreFree ? hn::MaskedLoad(mask_, kTag, from) : HWY_NAMESPACE::load(from, count_);
  }
  HWY_INLINE void store(Vec value, float* to) const {
    if constexpr (kMasksAreFree) return hn::BlendedStore(value, mask_, kTag, to);
    HWY_NAMESPACE::store(value, to, count_);
  }

 private:
  static constexpr bool kMasksAreFree = HWY_TARGET == HWY_AVX3;
  int64_t count_;
  hn::Mask<Tag> mask_;
};

/// Calls `visit(index, lanes)` for each vector of `count` floats. Only the last call is masked.
template <class Visit>
HWY_INLINE void for_vectors(int64_t count, Visit visit) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) visit(index, int64_t{kLanes});
  if (index < count) visit(index, count - index);
}

// These two keep a NaN in `x`, as the x86 instructions do for their second operand.
HWY_INLINE Vec at_least(Vec x, Vec bound) {
  return kIsAvx ? hn::Max(bound, x) : hn::IfThenElse(x < bound, bound, x);
}
HWY_INLINE Vec at_most(Vec x, Vec bound) {
  return kIsAvx ? hn::Min(bound, x) : hn::IfThenElse(x > bound, bound, x);
}
HWY_INLINE Vec clamp(Vec x, float low, float high) {
  return at_most(at_least(x, splat(low)), splat(high));
}

// These two keep a NaN in either operand.
HWY_INLINE Vec maximum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vec minimum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

template <Fold Kind>
HWY_INLINE Vec identity() {
  if constexpr (Kind == Fold::Sum) return zero();
  if constexpr (Kind == Fold::Product) return splat(1);
  return splat(Kind == Fold::Min ? kInfinity : -kInfinity);
}

template <Fold Kind>
HWY_INLINE Vec combine(Vec a, Vec b) {
  if constexpr (Kind == Fold::Sum) return a + b;
  if constexpr (Kind == Fold::Product) return a * b;
  return Kind == Fold::Min ? minimum(a, b) : maximum(a, b);
}

/// Sends `lanes` sums to their place in `sink`.
HWY_INLINE void drain(Vec sum, const Sink& sink, int64_t row, int64_t column, int64_t lanes) {
  if (sink.bias != nullptr) sum += load(sink.bias + column, lanes);
  if (sink.addend != nullptr) sum += load(sink.addend + row * sink.addend_pitch + column, lanes);
  store(clamp(sum, sink.low, sink.high), sink.out + row * sink.pitch + column, lanes);
}

}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
