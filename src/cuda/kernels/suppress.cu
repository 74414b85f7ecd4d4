// Greedy suppression of Boxes(image, box, coordinate) by Scores(image, class, box). A block takes
// one of an image's CLASSES, and keeps up to LIMIT of the BOXES. It sorts only the best that are
// left, a batch at a time, since the first batch is usually enough.
//
// Keys(image, class, box) and Kept(image, class, place, coordinate) are scratch.
#include "sort.cuh"

constexpr int WARPS = THREADS / 32;

struct Box {
  float low[2], high[2];

  // Each product is rounded, as on the host, so that an overlap right at the threshold agrees.
  INLINE float area() const { return __fmul_rn(high[0] - low[0], high[1] - low[1]); }
};

INLINE Box read_box(const Args& args, Index image, Index number) {
  const Boxes::Loaded numbers = Boxes::load(args, {image, number}, 0);
  Box box;
  UNROLL for (int axis = 0; axis < 2; axis++) {
    const float a = numbers[axis], b = numbers[axis + 2];
    box.low[axis] = CENTRED ? a - b / 2 : fminf(a, b);
    box.high[axis] = CENTRED ? a + b / 2 : fmaxf(a, b);
  }
  return box;
}

INLINE float overlap(const Box& a, const Box& b) {
  const auto side = [&](int axis) {
    return fmaxf(fminf(a.high[axis], b.high[axis]) - fmaxf(a.low[axis], b.low[axis]), 0);
  };
  const float shared = __fmul_rn(side(0), side(1));
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

/// A box's key and number, as one integer that is larger for a better box. 0 is none.
using Merit = u64;
INLINE Merit merit_of(u32 key, Index number) {
  return key == 0 ? 0 : u64(key) << 32 | ~u32(number);
}
INLINE Index number_of(Merit merit) { return Index(~u32(merit)); }

__noinline__ __device__ Merit sorted(Merit merit) {
  return sort_block(merit, [](Merit a, Merit b) { return a > b; });
}

/// The boxes that were not looked at yet. A thread owns every THREADS-th one.
class Candidates {
 public:
  INLINE Candidates(const Args& args, const Row& row) : args(args), row_(row) {
    const float least_score = LeastScore::load(args, {}, 0)[0];
    for_each_own([&](Index number) { return Scores::load(args, row, number)[0]; },
                 [&](Index number, float score) {
                   const u32 key = score > least_score ? order_key(score) : 0;
                   Keys::store(args, row, number, {key});
                   best_ = fn_max(best_, merit_of(key, number));
                 });
  }

  /// Gives the best, one to a thread and in order, and sets their `count`. `batch` is scratch.
  INLINE Merit take_batch(int& count, Merit* batch) {
    __shared__ Merit floors[THREADS / 2];
    __shared__ int found;
    if (const Merit best = sorted(best_); threadIdx.x < THREADS / 2) floors[threadIdx.x] = best;
    // Those above the median of the threads' best are seldom too many, and above the top never.
    Merit floor, rest;
    for (int owners = THREADS / 2;; owners /= 2) {
      if (threadIdx.x == 0) found = 0;
      __syncthreads();
      floor = fn_max(floors[owners - 1], Merit(1));
      rest = best_ < floor ? best_ : 0;
      if (best_ >= floor) {
        for_each_own([&](Index number) { return Keys::load(args, row_, number)[0]; },
                     [&](Index number, u32 key) {
                       const Merit merit = merit_of(key, number);
                       if (merit < floor) rest = fn_max(rest, merit);
                       if (merit < floor || merit >= ceiling_) return;
                       if (const int at = atomicAdd(&found, 1); at < THREADS) batch[at] = merit;
                     });
      }
      __syncthreads();
      count = found;
      __syncthreads();
      if (count <= THREADS) break;
    }
    ceiling_ = floor;
    best_ = rest;
    return sorted(threadIdx.x < count ? batch[threadIdx.x] : 0);
  }

 private:
  /// Reads several before it visits them, so that the loads overlap.
  template <class Read, class Visit>
  INLINE void for_each_own(Read read, Visit visit) const {
    constexpr int AT_ONCE = 8;
    for (Index first = threadIdx.x; first < BOXES; first += AT_ONCE * THREADS) {
      decltype(read(0)) values[AT_ONCE];
      UNROLL for (int i = 0; i < AT_ONCE; i++) {
        values[i] = read(first + i * THREADS < BOXES ? first + i * THREADS : first);
      }
      UNROLL for (int i = 0; i < AT_ONCE; i++) {
        if (first + i * THREADS < BOXES) visit(first + i * THREADS, values[i]);
      }
    }
  }

  const Args& args;
  const Row row_;
  Merit best_ = 0, ceiling_ = ~Merit(0);
};

/// Decides on 32 `boxes`, of which `count` exist, and gives how many are kept now.
INLINE Index keep_some(const Args& args, const Row& row, const Box* boxes, const Merit* merits,
                       int count, Index kept) {
  __shared__ u32 hidden[WARPS], hides[32];
  __shared__ Index now_kept;
  const float most_overlap = MostOverlap::load(args, {}, 0)[0];
  const int warp = threadIdx.x / 32, own = threadIdx.x % 32;
  const Box box = boxes[own];
  const auto stored = [&](Index place) { return Row{row.at[0], row.at[1], place}; };

  bool is_hidden = own >= count;
  for (Index place = warp; place < kept; place += WARPS) {
    const Kept::Loaded better = Kept::load(args, stored(place), 0);
    is_hidden |= overlap({{better[0], better[1]}, {better[2], better[3]}}, box) > most_overlap;
  }
  const u32 of_warp = __ballot_sync(~0U, is_hidden);
  if (own == 0) hidden[warp] = of_warp;
  for (int other = warp; other < 32; other += WARPS) {
    const u32 mask = __ballot_sync(~0U, overlap(boxes[other], box) > most_overlap);
    if (own == 0) hides[other] = mask;
  }
  __syncthreads();

  if (warp == 0) {
    u32 open = ~0U, winners = 0;
    UNROLL for (const u32 mask : hidden) open &= ~mask;
    UNROLL for (int other = 0; other < 32; other++) {
      const u32 wins = open & 1U << other;
      winners |= wins;
      open &= wins != 0 ? ~hides[other] : ~0U;
    }
    const Index place = kept + __popc(winners & ((1U << own) - 1));
    if ((winners >> own & 1) != 0 && place < LIMIT) {
      finish(args, row, place, Splat<long long>{number_of(merits[own])});
      Kept::store(args, stored(place), 0, {box.low[0], box.low[1], box.high[0], box.high[1]});
    }
    if (own == 0) now_kept = fn_min(kept + __popc(winners), LIMIT);
  }
  __syncthreads();
  return now_kept;
}

KERNEL {
  __shared__ Box boxes[THREADS];
  __shared__ Merit merits[THREADS];
  const Index image = over(blockIdx.x, CLASSES);
  const Row row = {image, modulo(blockIdx.x, CLASSES)};
  begin();
  Candidates candidates(args, row);
  Index kept = 0;
  while (kept < LIMIT) {
    int count;
    const Merit merit = candidates.take_batch(count, merits);
    if (count == 0) break;
    merits[threadIdx.x] = merit;
    boxes[threadIdx.x] = merit != 0 ? read_box(args, image, number_of(merit)) : Box{};
    __syncthreads();
    for (int first = 0; first < count && kept < LIMIT; first += 32)
      kept = keep_some(args, row, boxes + first, merits + first, count - first, kept);
  }
  for (Index place = kept + threadIdx.x; place < LIMIT; place += THREADS)
    finish(args, row, place, Splat<long long>{-1});
}
