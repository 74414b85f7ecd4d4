// Reductions, softmax and normalisation along adjacent floats.
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/line.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace conrod::cpu::simd::HWY_NAMESPACE {
namespace {

template <Fold Kind>
HWY_INLINE float fold_lanes(Vec vector) {
  if constexpr (Kind == Fold::Sum) return hn::GetLane(hn::SumOfLanes(kTag, vector));
  if constexpr (Kind == Fold::Product) {
    float lanes[kLanes];
    store(vector, lanes);
    float product = 1;
    for (const float lane : lanes) product *= lane;
    return product;
  }
  if (!hn::AllFalse(kTag, hn::IsNaN(vector))) return std::numeric_limits<float>::quiet_NaN();
#if HWY_TARGET == HWY_EMU128  // whose folds start from a finite number, and so lose infinities
  if (hn::AllTrue(kTag, vector == identity<Kind>())) return hn::GetLane(vector);
#endif
  return hn::GetLane(Kind == Fold::Min ? hn::MinOfLanes(kTag, vector)
                                       : hn::MaxOfLanes(kTag, vector));
}

/// Folds `term(index, lanes)` over the vectors of `count` floats.
template <Fold Kind, class Term>
HWY_INLINE float fold_terms(int64_t count, Term term) {
  constexpr int64_t kRun = 256 * kLanes;  // long sums keep their digits if added up in runs
  Vec total = identity<Kind>();
  int64_t index = 0;
  while (index + 2 * kLanes <= count) {
    Vec even = identity<Kind>();
    Vec odd = identity<Kind>();
    for (const int64_t end = std::min(count, index + kRun); index + 2 * kLanes <= end;
         index += 2 * kLanes) {
      even = combine<Kind>(even, term(index, kLanes));
      odd = combine<Kind>(odd, term(index + kLanes, kLanes));
    }
    total = combine<Kind>(total, combine<Kind>(even, odd));
  }
  for (; index < count; index += kLanes) {
    const Vec combined = combine<Kind>(total, term(index, count - index));
    total = hn::IfThenElse(hn::FirstN(kTag, count - index), combined, total);
  }
  return fold_lanes<Kind>(total);
}

float fold(Fold kind, const float* in, int64_t count) {
  const auto term = [in](int64_t i, int64_t lanes) HWY_ATTR { return load(in + i, lanes); };
  switch (kind) {
    case Fold::Sum: return fold_terms<Fold::Sum>(count, term);
    case Fold::Product: return fold_terms<Fold::Product>(count, term);
    case Fold::Min: return fold_terms<Fold::Min>(count, term);
    case Fold::Max: break;
  }
  return fold_terms<Fold::Max>(count, term);
}

/// The logarithm of `sum`, which is that of the powers of `shifted`. A sum below 2 holds exactly
/// one 1, which would swallow the digits of the rest.
float log_of_sum(const float* shifted, int64_t count, float sum) {
  if (!(sum < 2)) return std::log(sum);
  return std::log1p(fold_terms<Fold::Sum>(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vec x = load(shifted + i, lanes);
    return hn::IfThenZeroElse(x == zero(), quick_exp(x));
  }));
}

void softmax(const float* in, float scale, const float* bias, bool log, float* out, int64_t count) {
  const Vec largest = splat(fold_terms<Fold::Max>(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vec shift = bias != nullptr ? load(bias + i, lanes) : zero();
    const Vec x = hn::MulAdd(load(in + i, lanes), splat(scale), shift);
    store(x, out + i, lanes);
    return x;
  }));
  const float sum = fold_terms<Fold::Sum>(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vec shifted = load(out + i, lanes) - largest;
    const Vec power = quick_exp(shifted);
    store(log ? shifted : power, out + i, lanes);
    return power;
  });
  const Vec factor = splat(log ? 1 : 1 / sum);
  const Vec offset = splat(log ? -log_of_sum(out, count, sum) : 0);
  for_vectors(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    store(hn::MulAdd(load(out + i, lanes), factor, offset), out + i, lanes);
  });
}

void norm(const float* in, float epsilon, bool centre, float* out, int64_t count) {
  const auto size = static_cast<float>(count);
  const Vec mean = splat(centre ? fold(Fold::Sum, in, count) / size : 0);
  const float squares = fold_terms<Fold::Sum>(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vec deviation = load(in + i, lanes) - mean;
    return deviation * deviation;
  });
  const Vec factor = splat(1 / std::sqrt(squares / size + epsilon));
  for_vectors(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    store((load(in + i, lanes) - mean) * factor, out + i, lanes);
  });
}

constexpr LineKernels kTable = {fold, softmax, norm};

}  // namespace
}  // namespace conrod::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace conrod::cpu::simd {
const LineKernels* line_kernels(Isa isa) { return CONROD_TABLE_FOR(isa, kTable); }
}  // namespace conrod::cpu::simd
#endif
