// Slips that move frames: their order, their sampling, and where a clip starts.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/report.h"
#include "base/text.h"
#include "tools/preprocess/slips.h"

namespace conrod::tools {
namespace {

using Pairs = std::vector<std::array<int64_t, 2>>;

std::vector<Thumbnail> thumbnails_of(const Planes& planes, const Region& region, int64_t cells) {
  std::vector<Thumbnail> thumbnails;
  for (int64_t frame = 0; frame < planes.sizes[Planes::kFrames]; ++frame) {
    thumbnails.push_back(Summed(planes, frame).thumbnail(region, cells));
  }
  return thumbnails;
}

/// How unlike each of their frames is to each of ours.
class Table {
 public:
  explicit Table(const Pairing& pairing) {
    const auto ours = thumbnails_of(pairing.ours, pairing.our_region, pairing.cells());
    for (const auto& each : thumbnails_of(pairing.theirs, pairing.their_region, pairing.cells())) {
      check_interrupt();
      std::vector<double>& row = rows_.emplace_back();
      for (const Thumbnail& other : ours) row.push_back(mismatch(each, other));
      nearest_.push_back(std::ranges::min_element(row) - row.begin());
      // Blank frames match each other perfectly, which says nothing of the rest.
      if (spread_of(each).deviation > 0) least_ = std::min(least_, row[nearest_.back()]);
    }
  }

  int64_t their_count() const { return std::ssize(rows_); }
  int64_t our_count() const { return std::ssize(rows_.front()); }
  const std::vector<int64_t>& nearest() const { return nearest_; }
  bool has_likeness() const { return least_ < 0.2; }

  /// Whether no other of ours is clearly more like theirs.
  bool is_nearest(int64_t theirs, int64_t ours) const {
    return rows_[theirs][ours] <= 1.5 * rows_[theirs][nearest_[theirs]] + kRoundingMismatch;
  }
  /// Whether the two are also about as alike as any pair is.
  bool matches(int64_t theirs, int64_t ours) const {
    return is_nearest(theirs, ours) && rows_[theirs][ours] <= 20 * least_ + kRoundingMismatch;
  }

 private:
  std::vector<std::vector<double>> rows_;
  std::vector<int64_t> nearest_;
  double least_ = 1;
};

/// Every `their_step`th of theirs is every `our_step`th of ours.
struct Rhythm {
  int64_t their_step;
  int64_t our_step;
  Pairs pairs;
};

Pairs follow(const Table& table, std::array<int64_t, 2> at, int64_t their_step, int64_t our_step) {
  Pairs pairs;
  for (; at[0] < table.their_count() && at[1] >= 0 && at[1] < table.our_count();
       at = {at[0] + their_step, at[1] + our_step}) {
    if (!table.matches(at[0], at[1])) return {};
    pairs.push_back(at);
  }
  return pairs;
}

/// The one that accounts for the most frames, and of those the simplest.
Rhythm best_rhythm(const Table& table) {
  constexpr int64_t kLongestStep = 16;
  Rhythm best = {1, 1, {}};
  const auto attempt = [&](int64_t their_step, int64_t our_step) {
    const auto from = [&](int64_t theirs, int64_t ours) {
      Pairs pairs = follow(table, {theirs, ours}, their_step, our_step);
      if (pairs.size() > best.pairs.size()) best = {their_step, our_step, std::move(pairs)};
    };
    for (int64_t ours = 0; ours < table.our_count(); ++ours) from(0, ours);
    for (int64_t theirs = 1; theirs < table.their_count() && our_step > 0; ++theirs)
      from(theirs, 0);
  };
  for (const int64_t step : {1, -1, 0}) attempt(1, step);
  for (int64_t step = 2; step <= kLongestStep; ++step) {
    attempt(1, step);
    attempt(step, 1);
  }
  return best;
}

std::string describe(const Rhythm& rhythm) {
  const auto [theirs, ours] = rhythm.pairs.front();
  if (rhythm.our_step == -1) return "frame order: theirs is reversed";
  if (rhythm.our_step == 0) return fmt::format("frame sampling: theirs repeats our frame {}", ours);
  const std::string start = fmt::format("their frame {} is our frame {}", theirs, ours);
  if (rhythm.our_step > 1) {
    return fmt::format(
        "frame sampling: theirs takes one in {} of our frames, and {}. Check subsample",
        rhythm.our_step, start);
  }
  if (rhythm.their_step > 1) {
    return fmt::format(
        "frame sampling: ours takes one in {} of their frames, and {}. Check subsample",
        rhythm.their_step, start);
  }
  return theirs == ours ? ""
                        : "frame sampling: the clips start apart, and " + start + ". Check stride";
}

std::string describe(const Pairs& pairs, const Table& table) {
  constexpr size_t kMostShown = 16;
  std::vector<std::string> frames(table.their_count(), "-");
  for (const auto& [theirs, ours] : pairs) frames[theirs] = std::to_string(ours);
  if (frames.size() > kMostShown) {
    frames.resize(kMostShown);
    frames.emplace_back("...");
  }
  const bool in_order = std::ranges::is_sorted(pairs, {}, [](auto& pair) { return pair[1]; });
  return fmt::format("frame {}: their frames are our frames {}", in_order ? "sampling" : "order",
                     join(frames, " "));
}

}  // namespace

void pair_frames(Pairing& pairing, Slips& slips) {
  const Table table(pairing);
  const int64_t shared = std::min(table.their_count(), table.our_count());
  if (table.their_count() != table.our_count()) {
    slips.push_back(fmt::format("frame count: theirs has {}, and ours has {}", table.their_count(),
                                table.our_count()));
  }
  bool in_step = true;
  for (int64_t i = 0; i < shared; ++i) {
    pairing.frames.push_back({i, i});
    in_step &= table.is_nearest(i, i);
  }
  if (in_step || !table.has_likeness()) return;

  Pairs matched;
  for (int64_t i = 0; i < table.their_count(); ++i) {
    const int64_t ours = i < shared && table.is_nearest(i, i) ? i : table.nearest()[i];
    if (table.matches(i, ours)) matched.push_back({i, ours});
  }
  const Rhythm rhythm = best_rhythm(table);
  const bool is_regular =
      rhythm.pairs.size() >= std::max<size_t>(matched.size(), 1) && !describe(rhythm).empty();
  if (!is_regular && matched.empty()) return;
  pairing.frames = is_regular ? rhythm.pairs : matched;
  slips.push_back(is_regular ? describe(rhythm) : describe(matched, table));
}

}  // namespace conrod::tools
