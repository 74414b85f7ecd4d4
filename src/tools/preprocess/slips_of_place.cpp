// Slips that move pixels: the layout, the orientation, the padding and the crop.
#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/letter_case.h"
#include "base/report.h"
#include "base/text.h"
#include "tools/preprocess/slips.h"

namespace conrod::tools {
namespace {

using enum Planes::Axis;

/// Thumbnails that differ by more may well be of two pictures.
constexpr double kDoubtful = 0.1;

/// One way to read their tensor.
struct Reading {
  Planes planes;
  /// Empty if it is the way that ours is read.
  std::string slip;
};

std::string without_batch(std::string layout) {
  std::erase(layout, 'n');
  return layout;
}

std::vector<Reading> layouts_of(const Tensor& theirs, const Tensor& ours, const std::string& own) {
  std::vector<std::string> family = own.find('t') < own.size()
                                        ? std::vector<std::string>{"cthw", "tchw", "thwc"}
                                        : std::vector<std::string>{"chw", "hwc"};
  std::erase(family, without_batch(own));
  family.insert(family.begin(), without_batch(own));
  const auto our_size = [&](char letter) {
    return own.find(letter) < own.size() ? ours.shape()[own.find(letter)] : 1;
  };
  std::vector<Reading> readings;
  for (const std::string& plain : family) {
    const std::string layout = theirs.rank() > std::ssize(plain) ? "n" + plain : plain;
    if (theirs.rank() != std::ssize(layout)) continue;
    const Planes planes(theirs.data<float>(), theirs.shape(), layout);
    if (planes.sizes[kChannels] > std::max<int64_t>(4, our_size('c'))) continue;
    readings.push_back({planes, plain == family.front()
                                    ? ""
                                    : fmt::format("transposed layout: theirs is {}, and ours is {}",
                                                  upper_case(layout), upper_case(own))});
  }
  for (const std::string& plain : theirs.count() == ours.count() ? family : decltype(family)()) {
    Shape shape;
    for (const char letter : "n" + plain) shape.push_back(our_size(letter));
    readings.push_back(
        {Planes(theirs.data<float>(), shape, "n" + plain),
         fmt::format(
             "transposed layout: theirs lies in memory as N{}, whatever its shape says, and "
             "ours is {}. It was reshaped where it should be transposed",
             upper_case(plain), upper_case(own))});
  }
  return readings;
}

std::vector<Reading> orientations_of(const Planes& planes) {
  const Planes across = planes.transposed();
  return {{planes, ""},
          {across, "transposed layout: height and width are exchanged"},
          {planes.flipped(kColumns), "orientation: theirs is mirrored from left to right"},
          {planes.flipped(kRows), "orientation: theirs is mirrored from top to bottom"},
          {planes.flipped(kRows).flipped(kColumns), "orientation: theirs is turned by 180 degrees"},
          {across.flipped(kRows), "orientation: theirs is turned clockwise. Check EXIF rotation"},
          {across.flipped(kColumns),
           "orientation: theirs is turned anticlockwise. Check EXIF rotation"}};
}

/// Where theirs lies within ours, which it may overhang.
using Placement = Region;

void place(Pairing& pairing, const Placement& placement) {
  for (int i = 0; i < 2; ++i) {
    const auto [start, end] = placement[i];
    const Stretch& ours = pairing.our_region[i] = {std::max(start, 0.0), std::min(end, 1.0)};
    pairing.their_region[i] = {(ours.start - start) / (end - start),
                               (ours.end - start) / (end - start)};
  }
}

struct Match {
  double mismatch = INFINITY;
  Placement placement = {};
};

/// Tries centred zooms on a grid, and then moves the edges of the best in ever smaller steps.
Match search_placement(Pairing pairing) {
  const Summed theirs(pairing.theirs, 0);
  const Summed ours(pairing.ours, 0);
  Match best;
  const auto attempt = [&](const Placement& placement, int64_t cells) {
    place(pairing, placement);
    for (const Region& region : {pairing.our_region, pairing.their_region}) {
      for (const Stretch& each : region) {
        if (!(each.end - each.start > 0.3)) return false;
      }
    }
    const double found = mismatch(theirs.thumbnail(pairing.their_region, cells),
                                  ours.thumbnail(pairing.our_region, cells));
    if (found >= best.mismatch - kRoundingMismatch) return false;
    best = {found, placement};
    return true;
  };
  constexpr int kSteps = 20;
  const auto zoomed = [](int step) {
    const double half = std::pow(2.6, static_cast<double>(step) / kSteps) / 2;
    return Stretch{0.5 - half, 0.5 + half};
  };
  for (int y = -kSteps; y <= kSteps; ++y) {
    for (int x = -kSteps; x <= kSteps; ++x) {
      attempt({zoomed(y), zoomed(x)}, std::min<int64_t>(pairing.cells(), 16));
    }
  }
  best.mismatch = INFINITY;
  attempt(Placement(best.placement), pairing.cells());
  for (int halvings = 3; halvings <= 12; ++halvings) {
    for (bool moved = true; std::exchange(moved, false);) {
      // Each end of each axis goes back, stays or goes on.
      for (int move = 0; move < 18; ++move) {
        Placement placement = best.placement;
        placement[move / 9].start += std::ldexp(move % 3 - 1, -halvings);
        placement[move / 9].end += std::ldexp(move / 3 % 3 - 1, -halvings);
        moved |= attempt(placement, pairing.cells());
      }
    }
  }
  return best;
}

/// Holds a few of their frames against all of ours, since the order may differ.
class FrameMatcher {
 public:
  explicit FrameMatcher(const Planes& ours) : ours_(ours) {}

  double mismatch_of(const Planes& theirs) {
    const int64_t cells = Pairing{theirs, ours_}.cells();
    if (cells != std::exchange(cells_, cells)) {
      thumbnails_.clear();
      for (int64_t frame = 0; frame < ours_.sizes[kFrames]; ++frame) {
        thumbnails_.push_back(Summed(ours_, frame).thumbnail({}, cells));
      }
    }
    check_interrupt();
    const int64_t last = theirs.sizes[kFrames] - 1;
    double best = INFINITY;
    for (const int64_t frame : std::set<int64_t>{0, last / 2, last}) {
      const Thumbnail probe = Summed(theirs, frame).thumbnail({}, cells);
      // A blank frame is like any other blank frame, however it is read.
      if (spread_of(probe).deviation == 0) continue;
      for (const Thumbnail& each : thumbnails_) best = std::min(best, mismatch(probe, each));
    }
    return std::min(best, 1.0);
  }

 private:
  Planes ours_;
  int64_t cells_ = 0;
  std::vector<Thumbnail> thumbnails_;
};

struct Choice {
  Planes planes;
  Slips slips;
  Match match;
};

Planes content_of(const Planes& planes) { return margins_of(planes).inside(planes); }

/// A later reading must be clearly better, since the earlier ones assume less.
void prefer(std::optional<Choice>& best, Choice other) {
  if (!best || other.match.mismatch < best->match.mismatch / 2 - kRoundingMismatch) {
    best = std::move(other);
  }
}

Choice choose_reading(const std::vector<Reading>& layouts, const Planes& ours) {
  FrameMatcher matcher(content_of(ours));
  std::optional<Choice> best;
  for (const Reading& layout : layouts) {
    for (const auto& [planes, slip] : orientations_of(layout.planes)) {
      prefer(best, {planes, {layout.slip, slip}, {matcher.mismatch_of(content_of(planes))}});
    }
  }
  // Where another crop hides the likeness, a mirror image may fit better by chance.
  for (const auto& [planes, slip] : layouts) {
    if (best->match.mismatch > kDoubtful / 10) {
      prefer(best, {planes, {slip}, search_placement({content_of(planes), content_of(ours)})});
    }
  }
  if (best->match.mismatch > kRoundingMismatch) {
    prefer(best, {best->planes, best->slips,
                  search_placement({content_of(best->planes), content_of(ours)})});
  }
  if (best->match.mismatch <= 2 * kDoubtful) return *best;
  return {layouts.front().planes, {layouts.front().slip}, {}};
}

std::string describe(const Margins& margins) {
  if (margins.before == std::array<int64_t, 2>{} && margins.after == margins.before) return "none";
  return fmt::format("{} at the top, {} at the bottom, {} on the left and {} on the right",
                     margins.before[0], margins.after[0], margins.before[1], margins.after[1]);
}

/// Cuts the margins off. Those that differ by a hair are the picture's own, blurred by a resize.
void compare_margins(Pairing& pairing, Slips& slips) {
  Margins theirs = margins_of(pairing.theirs);
  Margins ours = margins_of(pairing.ours);
  bool differ = false;
  bool same_size = true;
  for (int i = 0; i < 2; ++i) {
    const auto their_size = static_cast<double>(pairing.theirs.sizes[kRows + i]);
    const auto our_size = static_cast<double>(pairing.ours.sizes[kRows + i]);
    const double slack = 2.5 / std::min(their_size, our_size);
    differ |= std::abs(theirs.before[i] / their_size - ours.before[i] / our_size) > slack ||
              std::abs(theirs.after[i] / their_size - ours.after[i] / our_size) > slack;
    same_size &= their_size == our_size;
  }
  if (differ) {
    slips.push_back(fmt::format(
        "another resize: the letterbox differs. Their padding, in pixels, is {}; ours is {}",
        describe(theirs), describe(ours)));
  } else if (same_size) {
    const bool starts = std::min(theirs.before[0], ours.before[0]) > 0 ||
                        std::min(theirs.before[1], ours.before[1]) > 0;
    const bool ends = std::min(theirs.after[0], ours.after[0]) > 0 ||
                      std::min(theirs.after[1], ours.after[1]) > 0;
    const int64_t y = starts ? 0 : pairing.ours.sizes[kRows] - 1;
    const int64_t x = starts ? 0 : pairing.ours.sizes[kColumns] - 1;
    const int64_t channels =
        std::min(pairing.theirs.sizes[kChannels], pairing.ours.sizes[kChannels]);
    for (int64_t c = 0; c < channels && (starts || ends); ++c) {
      pairing.padding.push_back({pairing.theirs.at(0, c, y, x), pairing.ours.at(0, c, y, x)});
    }
  }
  pairing.is_aligned = same_size && theirs.before == ours.before && theirs.after == ours.after;
  if (!differ && same_size && !pairing.is_aligned) {
    pairing.is_aligned = true;
    for (int i = 0; i < 2; ++i) {
      const int64_t before = std::max(theirs.before[i], ours.before[i]);
      const int64_t after = std::max(theirs.after[i], ours.after[i]);
      const bool leaves_any = before + after < pairing.ours.sizes[kRows + i];
      theirs.before[i] = ours.before[i] = leaves_any ? before : 0;
      theirs.after[i] = ours.after[i] = leaves_any ? after : 0;
    }
  }
  pairing.theirs = theirs.inside(pairing.theirs);
  pairing.ours = ours.inside(pairing.ours);
}

void compare_crops(Pairing& pairing, const Placement& placement, Slips& slips) {
  // Resizes that differ only in their filter are up to half a pixel apart.
  constexpr double kLeastPixels = 0.75;
  std::array<double, 4> edges = {};
  for (int i = 0; i < 2; ++i) {
    const auto size = static_cast<double>(pairing.ours.sizes[kRows + i]);
    edges[2 * i] = placement[i].start * size;
    edges[2 * i + 1] = (1 - placement[i].end) * size;
  }
  if (std::ranges::all_of(edges, [](double x) { return std::abs(x) < kLeastPixels; })) return;
  place(pairing, placement);
  pairing.is_aligned = false;
  slips.push_back(fmt::format(
      "another resize or crop: theirs shows {:.0f}% of the height and {:.0f}% of the width that "
      "ours does, and its centre lies {} pixel(s) down and {} to the right",
      100 * (placement[0].end - placement[0].start), 100 * (placement[1].end - placement[1].start),
      std::lround((edges[0] - edges[1]) / 2), std::lround((edges[2] - edges[3]) / 2)));
}

}  // namespace

int64_t Pairing::cells() const {
  const int64_t side = std::min(
      {theirs.sizes[kRows], theirs.sizes[kColumns], ours.sizes[kRows], ours.sizes[kColumns]});
  return std::clamp<int64_t>(side / 3, std::min<int64_t>(side, 8), 32);
}

std::optional<Pairing> pair_pixels(const Tensor& theirs, const Tensor& ours,
                                   const std::string& layout, Slips& slips) {
  const std::vector<Reading> layouts = layouts_of(theirs, ours, layout);
  if (layouts.empty()) return std::nullopt;
  const Planes own(ours.data<float>(), ours.shape(), layout);
  const Choice choice = choose_reading(layouts, own);
  std::ranges::remove_copy(choice.slips, std::back_inserter(slips), "");
  const Size their_size = {choice.planes.sizes[kRows], choice.planes.sizes[kColumns]};
  if (const Size our_size = {own.sizes[kRows], own.sizes[kColumns]}; their_size != our_size) {
    slips.push_back(
        fmt::format("another resize: theirs is {}, and ours is {}", their_size, our_size));
  }
  Pairing pairing = {choice.planes, own};
  compare_margins(pairing, slips);
  compare_crops(pairing, choice.match.placement, slips);
  return pairing;
}

}  // namespace conrod::tools
