// Greedy suppression of Boxes(image, box, coordinate) by Scores(image, class, box). A block takes
// one of an image's CLASSES, and picks up to LIMIT of the BOXES, the best that is still open each
// time. Open(image, class, box) holds their scores, and NaN once they are out.
#include "lanes.cuh"

struct Box {
  float low[2], high[2];

  INLINE Box(const Args& args, Index image, Index number) {
    const Boxes::Loaded numbers = Boxes::load(args, {image, number}, 0);
    UNROLL for (int axis = 0; axis < 2; axis++) {
      const float a = numbers[axis], b = numbers[axis + 2];
      low[axis] = CENTRED ? a - b / 2 : fminf(a, b);
      high[axis] = CENTRED ? a + b / 2 : fmaxf(a, b);
    }
  }
  // Each product is rounded, as on the host, so that an overlap right at the threshold agrees.
  INLINE float area() const { return __fmul_rn(high[0] - low[0], high[1] - low[1]); }
};

INLINE float overlap(const Box& a, const Box& b) {
  const auto side = [&](int axis) {
    return fmaxf(fminf(a.high[axis], b.high[axis]) - fmaxf(a.low[axis], b.low[axis]), 0);
  };
  const float shared = __fmul_rn(side(0), side(1));
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

struct Pick {
  float score;
  Index number;
};

INLINE Pick better(const Pick& a, const Pick& b) {
  return a.score > b.score || (a.score == b.score && a.number < b.number) ? a : b;
}

KERNEL {
  const Index image = over(blockIdx.x, CLASSES);
  const Row row = {image, modulo(blockIdx.x, CLASSES)};
  begin();
  const float most_overlap = MostOverlap::load(args, {}, 0)[0];
  const float least_score = LeastScore::load(args, {}, 0)[0];
  const float out = __uint_as_float(0x7fffffff);
  const Pick none = {lowest<float>(), -1};

  Pick best = none;
  for (Index number = lane(); number < BOXES; number += LANES) {
    const float score = Scores::load(args, row, number)[0];
    Open::store(args, row, number, {score > least_score ? score : out});
    if (score > least_score) best = better({score, number}, best);
  }
  for (Index place = 0; place < LIMIT; place++) {
    const Index kept =
        across_lanes(best, [](const Pick& a, const Pick& b) { return better(a, b); }).number;
    if (kept < 0) {
      for (place += lane(); place < LIMIT; place += LANES)
        finish(args, row, place, Splat<long long>{-1});
      return;
    }
    if (lane() == 0) finish(args, row, place, Splat<long long>{kept});
    const Box winner(args, image, kept);
    best = none;
    for (Index number = lane(); number < BOXES; number += LANES) {
      const float score = Open::load(args, row, number)[0];
      if (score != score) continue;
      if (number == kept || overlap(winner, Box(args, image, number)) > most_overlap) {
        Open::store(args, row, number, {out});
      } else {
        best = better({score, number}, best);
      }
    }
  }
}
