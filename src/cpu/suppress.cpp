// Greedy suppression. Few boxes are ever looked at, so they are gathered in bands of falling
// scores.
#include <algorithm>

#include "cpu/recipe.h"
#include "reference/box.h"

namespace conrod::cpu {
namespace {

/// Neighbouring classes often share a cache line.
constexpr int64_t kClasses = 16;
/// One score in this many helps to choose a band.
constexpr int64_t kSampling = 32;
/// The boxes by which fetching runs ahead of reading.
constexpr int64_t kAhead = 24;

/// Without branches, so that it is vectorised.
bool any_above(const float* scores, const std::array<float, kClasses>& lows) {
  int above = 0;
  for (int i = 0; i < kClasses; ++i) above |= scores[i] > lows[i] ? 1 : 0;
  return above != 0;
}

struct Candidate {
  float score;
  int32_t number;

  /// Of equal scores, the earlier box is the better.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && number > other.number);
  }
};

/// One class of one image.
struct Search {
  const float* scores = nullptr;
  int64_t* out = nullptr;
  Candidate* candidates = nullptr;
  reference::Box* kept = nullptr;
  /// The band holds the scores above `low`, up to `high`.
  float low = simd::kInfinity;
  float high = simd::kInfinity;
  int64_t candidate_count = 0;
  int64_t kept_count = 0;
};

class SuppressJob : public Job {
 public:
  explicit SuppressJob(const Problem& problem)
      : Job(problem),
        centre_boxes_(problem.group.anchored<ir::op::Suppress>()->centre_boxes),
        boxes_(problem.inputs[0]),
        scores_(problem.inputs[1]),
        out_(problem.output),
        count_(scores_.shape[2]),
        limit_(out_.shape[2]),
        together_(std::min(kClasses, ceil_div(scores_.shape[1], machine_.threads()))),
        candidates_(workspace_.add<Candidate>(together_ * count_, machine_.threads())),
        kept_(workspace_.add<reference::Box>(together_ * limit_, machine_.threads())) {}

 private:
  /// A score above which about `wanted` lie, or else `least`.
  float threshold(const Search& search, int64_t wanted, float least) const {
    const int64_t rank = wanted / kSampling;
    int64_t samples = 0;
    for (int64_t number = 0; number < count_; number += kSampling) {
      const float score = search.scores[number * scores_.strides[2]];
      if (score > least) search.candidates[samples++] = {-score, 0};
    }
    if (rank >= samples) return least;
    std::nth_element(search.candidates, search.candidates + rank, search.candidates + samples);
    return -search.candidates[rank].score;
  }

  void gather(std::span<Search> searches) const {
    std::array<float, kClasses> lows;
    std::ranges::transform(searches, lows.begin(), [](const Search& search) {
      return search.low < search.high ? search.low : simd::kInfinity;
    });
    const auto [class_step, box_step] = std::pair(scores_.strides[1], scores_.strides[2]);
    const float* scores = searches[0].scores;
    for (int64_t number = 0; number < count_; ++number, scores += box_step) {
      if (number + kAhead < count_) {
        __builtin_prefetch(scores + kAhead * box_step);
        __builtin_prefetch(scores + kAhead * box_step + (std::ssize(searches) - 1) * class_step);
      }
      if (class_step == 1 && searches.size() == kClasses && !any_above(scores, lows)) continue;
      for (int64_t i = 0; i < std::ssize(searches); ++i) {
        const float score = scores[i * class_step];
        if (score > lows[i] && score <= searches[i].high) [[unlikely]] {
          searches[i].candidates[searches[i].candidate_count++] = {score,
                                                                   static_cast<int32_t>(number)};
        }
      }
    }
  }

  void keep_best(Search& search, const float* boxes, float most_overlap) const {
    Candidate* end = search.candidates + std::exchange(search.candidate_count, 0);
    std::make_heap(search.candidates, end);
    while (end != search.candidates && search.kept_count < limit_) {
      std::pop_heap(search.candidates, end--);
      std::array<float, 4> numbers;
      for (int i = 0; i < 4; ++i) {
        numbers[i] = boxes[end->number * boxes_.strides[1] + i * boxes_.strides[2]];
      }
      const reference::Box box(numbers.data(), centre_boxes_);
      const auto hides = [&](const reference::Box& better) {
        return overlap(better, box) > most_overlap;
      };
      if (std::any_of(search.kept, search.kept + search.kept_count, hides)) continue;
      search.out[search.kept_count * out_.strides[2]] = end->number;
      search.kept[search.kept_count++] = box;
    }
  }

  void suppress(std::span<Search> searches, const float* boxes, float most_overlap,
                float least) const {
    const auto is_open = [&](const Search& search) {
      return search.kept_count < limit_ && search.low > least;
    };
    for (int64_t wanted = 4 * limit_; std::ranges::any_of(searches, is_open); wanted *= 8) {
      for (Search& search : searches) {
        search.high = search.low;
        if (is_open(search)) search.low = threshold(search, wanted, least);
      }
      gather(searches);
      for (Search& search : searches) keep_best(search, boxes, most_overlap);
    }
    for (const Search& search : searches) {
      for (int64_t i = search.kept_count; i < limit_; ++i) search.out[i * out_.strides[2]] = -1;
    }
  }

  void compute(const plan::Arguments& arguments) const override {
    const int64_t classes = scores_.shape[1];
    const int64_t blocks = ceil_div(classes, together_);
    const auto cycles = static_cast<double>(element_count(scores_.shape) + 100 * limit_ * classes);
    machine_.for_each(scores_.shape[0] * blocks, cycles, [&](int64_t task, int worker) {
      const int64_t image = task / blocks;
      const int64_t first = task % blocks * together_;
      std::array<Search, kClasses> all;
      const std::span searches(all.begin(), std::min(together_, classes - first));
      for (int64_t i = 0; i < std::ssize(searches); ++i) {
        const auto offset = [&](const View& view) {
          return image * view.strides[0] + (first + i) * view.strides[1];
        };
        searches[i] = {input_of(arguments, 1) + offset(scores_),
                       static_cast<int64_t*>(arguments.outputs[0]) + offset(out_),
                       candidates_.in(arguments, worker) + i * count_,
                       kept_.in(arguments, worker) + i * limit_};
      }
      suppress(searches, input_of(arguments, 0) + image * boxes_.strides[0],
               *input_of(arguments, 2), *input_of(arguments, 3));
    });
  }

  bool centre_boxes_;
  View boxes_;
  View scores_;
  View out_;
  int64_t count_;
  int64_t limit_;
  int64_t together_;
  Workspace::Array<Candidate> candidates_;
  Workspace::Array<reference::Box> kept_;
};

}  // namespace

Recipes suppress_recipes(const Problem& /*typical*/) {
  return {{"suppress", [](const Problem& problem) {
             // The reference can be interrupted within a class, which so many pairs need.
             constexpr int64_t kMostPairs = int64_t{1} << 30;
             const bool is_brief =
                 problem.inputs[1].shape[2] <= kMostPairs / (problem.output.shape[2] + 1);
             return is_brief ? launch<SuppressJob>(problem) : nullptr;
           }}};
}

}  // namespace conrod::cpu
