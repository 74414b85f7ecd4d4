// Products of bytes, and the way from their sums to the next layer's input.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/bytes.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

using Words = hn::Vec<WordTag>;
using PairTag = hn::Repartition<int16_t, Tag>;

HWY_INLINE Words as_words(Vec x) { return hn::BitCast(WordTag(), x); }

struct Sums {
  static constexpr bool kIsFloat = false;

  /// It need not be aligned.
  static HWY_INLINE Vec splat_word(const void* from) {
    float word;
    std::memcpy(&word, from, sizeof(word));
    return splat(word);
  }
  static HWY_INLINE Vec add(Vec a, Vec b) { return hn::BitCast(kTag, as_words(a) + as_words(b)); }
};

struct NativeDot : Sums {
  using Factor = Vec;
  static constexpr int kSpareRows = 0;

  static HWY_INLINE Vec input(const float* from) { return splat_word(from); }
  static HWY_INLINE Vec weight(Vec loaded) { return loaded; }
  // Assembly, since the file is also compiled for processors that lack the instruction.
  static HWY_INLINE Vec multiply_add(Vec x, Vec w, Vec sum) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(x.raw), "x"(w.raw));
#endif
    return sum;
  }
};

/// The instruction that multiplies bytes in pairs saturates, and would give wrong sums.
struct WideningDot : Sums {
  struct Factor {
    hn::Vec<PairTag> even, odd;
  };
  static constexpr int kSpareRows = 2;

  static HWY_INLINE Factor input(const float* from) {
    const auto pairs = hn::BitCast(hn::RebindToUnsigned<PairTag>(), splat_word(from));
    return {hn::BitCast(PairTag(), pairs) & hn::Set(PairTag(), 0xFF),
            hn::BitCast(PairTag(), hn::ShiftRight<8>(pairs))};
  }
  static HWY_INLINE Factor weight(Vec loaded) {
    const auto pairs = hn::BitCast(PairTag(), loaded);
    return {hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), hn::ShiftRight<8>(pairs)};
  }
  static HWY_INLINE Vec multiply_add(const Factor& x, const Factor& w, Vec sum) {
    Words unused = hn::Zero(WordTag());
    const Words half =
        hn::ReorderWidenMulAccumulate(WordTag(), x.even, w.even, as_words(sum), unused);
    return hn::BitCast(kTag, hn::ReorderWidenMulAccumulate(WordTag(), x.odd, w.odd, half, unused));
  }
};

/// A `Rescale` in registers.
class Stage {
 public:
  HWY_INLINE explicit Stage(const Rescale& stage)
      : scale_(splat(stage.scale)),
        shift_(splat(stage.shift)),
        low_(splat(stage.low)),
        high_(splat(stage.high)),
        rounds_(stage.rounds) {}

  HWY_INLINE Vec start(Vec x) const { return hn::MulAdd(x, scale_, shift_); }
  HWY_INLINE Vec end(Vec x) const {
    x = at_most(at_least(x, low_), high_);
    return rounds_ ? hn::Round(x) : x;
  }

 private:
  Vec scale_, shift_, low_, high_;
  bool rounds_;
};

/// `Residual` is void if the second stage is idle.
template <class Residual, class Out>
void requantise_as(const Requantise& given) {
  const Requantise work = given;  // which no store of a byte can alias
  const Stage first(work.stages[0]);
  const Stage second(work.stages[1]);
  const Stage third(work.stages[2]);
  const Vec residual_scale = splat(work.residual_scale);
  for (int64_t row = 0; row < work.rows; ++row) {
    const int32_t* sums = work.sums + row * kMaxPanel;
    Out* out = static_cast<Out*>(work.out.data) + row * work.out.pitch;
    for_vectors(work.columns, [&](int64_t at, int64_t lanes) HWY_ATTR {
      Vec x = hn::ConvertTo(kTag, hn::LoadU(WordTag(), sums + at));
      x = first.end(hn::MulAdd(x, load(work.scales + at), load(work.shifts + at)));
      if constexpr (!std::is_void_v<Residual>) {
        const auto* residual = static_cast<const Residual*>(work.residual.data);
        const Vec more = load(residual + row * work.residual.pitch + at, lanes);
        x = second.end(hn::MulAdd(more, residual_scale, second.start(x)));
      }
      store(third.start(x), out + at, lanes);
    });
  }
}

template <class Out>
void requantise_to(const Requantise& work) {
  if (work.residual.data == nullptr) return requantise_as<void, Out>(work);
  (work.residual.bytes ? requantise_as<uint8_t, Out> : requantise_as<float, Out>)(work);
}

void requantise(const Requantise& work) {
  (work.out.bytes ? requantise_to<uint8_t> : requantise_to<float>)(work);
}

constexpr ByteKernels kTable = {{{{kLanes, kPanelVectors, multiply<WideningDot>},
                                  {kLanes, kPanelVectors, multiply<NativeDot>}}},
                                requantise};
#else
constexpr ByteKernels kTable = {};
#endif

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const ByteKernels* byte_kernels(Isa isa) {
  const ByteKernels* table = CONROD_TABLE_FOR(isa, kTable);
  return table != nullptr && table->requantise != nullptr ? table : nullptr;
}
}  // namespace conrod::cpu::simd
#endif
