// Slips that change values: the channels' order, their normalisation, and the resize filter.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "tools/preprocess/slips.h"

namespace conrod::tools {
namespace {

using enum Planes::Axis;
using Numbers = std::vector<double>;

constexpr size_t kMostFrames = 8;

/// For each channel, the thumbnails of the paired frames in a row. `side` is 0 for theirs.
std::vector<Numbers> channels_of(const Pairing& pairing, int side) {
  const Planes& planes = side == 0 ? pairing.theirs : pairing.ours;
  const Region& region = side == 0 ? pairing.their_region : pairing.our_region;
  std::vector<Numbers> channels(planes.sizes[kChannels]);
  for (size_t i = 0; i < pairing.frames.size(); i += 1 + pairing.frames.size() / kMostFrames) {
    for (int64_t c = 0; c < std::ssize(channels); ++c) {
      const Thumbnail more =
          Summed(planes, pairing.frames[i][side], c).thumbnail(region, pairing.cells());
      channels[c].insert(channels[c].end(), more.begin(), more.end());
    }
  }
  return channels;
}

bool is_grey(const std::vector<Numbers>& channels) {
  return std::ranges::all_of(channels,
                             [&](auto& each) { return mismatch(each, channels[0]) < 1e-7; });
}

/// Gives the mean mismatch of the channels that it pairs.
double pair_channels(Pairing& pairing, const std::vector<Numbers>& theirs,
                     const std::vector<Numbers>& ours) {
  std::vector<int64_t> order(ours.size());
  std::iota(order.begin(), order.end(), 0);
  const auto mean_mismatch = [&] {
    double total = 0;
    for (size_t c = 0; c < order.size(); ++c) total += mismatch(theirs[c], ours[order[c]]);
    return total / static_cast<double>(order.size());
  };
  double best = mean_mismatch();
  double to_beat = best / 2 - kRoundingMismatch;
  pairing.channels = order;
  while (order.size() <= 4 && std::ranges::next_permutation(order).found) {
    if (mean_mismatch() >= to_beat) continue;
    best = to_beat = mean_mismatch();
    pairing.channels = order;
  }
  return best;
}

/// One of their channels is `gain` times ours, plus `bias`.
struct Line {
  Spread theirs;
  Spread ours;

  double gain() const {
    return ours.deviation > 0 && theirs.deviation > 0 ? theirs.deviation / ours.deviation : 1;
  }
  double bias(double at_gain) const { return theirs.mean - at_gain * ours.mean; }
};

struct Normalisation {
  /// What their scale is of ours: 1, 255 or 1/255.
  double factor = 1;
  bool other_mean = false;
  bool other_deviation = false;
  Numbers means;
  Numbers deviations;

  int count() const { return (other_mean ? 1 : 0) + (other_deviation ? 1 : 0); }
};

/// `order` says which of our settings each of their channels should have had.
Normalisation normalisation_of(const std::vector<Line>& lines, const std::vector<int64_t>& channels,
                               const std::vector<int64_t>& order, const Recipe& ours,
                               double tolerance) {
  constexpr double kClearly = 16;
  const double ratio = lines[0].gain() * ours.gain(channels[0]) / ours.gain(order[0]);
  Normalisation found = {.factor = ratio > kClearly ? 255 : ratio < 1 / kClearly ? 1 / 255.0 : 1};
  for (size_t c = 0; c < lines.size(); ++c) {
    const Line& line = lines[c];
    const double expected = found.factor * ours.gain(order[c]) / ours.gain(channels[c]);
    const bool differs = std::abs(std::log(line.gain() / expected)) > tolerance;
    const double slope = differs ? line.gain() : expected;
    // These two are from a pixel to theirs.
    const double gain = slope * ours.gain(channels[c]);
    const double bias = slope * ours.bias(channels[c]) + line.bias(slope);
    const double same_mean = ours.bias(order[c]) / ours.gain(order[c]) * gain;
    const double slack =
        tolerance * (line.theirs.deviation + (differs ? std::abs(line.theirs.mean - bias) : 0));
    // Another scale may come before the mean is taken off, or after.
    const bool plain_pixels = differs && std::abs(bias) <= slack;
    const bool scaled_first = !plain_pixels && std::abs(bias - same_mean / found.factor) <= slack;
    found.other_mean |= !scaled_first && std::abs(bias - same_mean) > slack;
    found.other_deviation |= differs;
    const double scale = found.factor * (ours.scale.empty() ? 1 : ours.scale.front());
    found.deviations.push_back(scale / gain);
    found.means.push_back(-bias * scale / gain);
  }
  return found;
}

std::string briefly(const Numbers& numbers) {
  std::vector<std::string> all;
  // Adding 0 takes the sign off a zero.
  for (const double x : numbers)
    all.push_back(fmt::format("{:.4g}", std::round(x * 1e3) / 1e3 + 0.0));
  return std::ranges::count(all, all.front()) == std::ssize(all) ? all.front() : join(all, ",");
}

/// Whether red and blue were exchanged before one and the same normalisation.
bool undo_each_other(const std::vector<Line>& lines, const std::vector<int64_t>& channels,
                     double tolerance) {
  for (size_t c = 0; c < lines.size(); ++c) {
    const Line& there = lines[c];
    const Line& back = lines[channels[c]];
    const double bias = back.gain() * there.bias(there.gain()) + back.bias(back.gain());
    if (std::abs(std::log(there.gain() * back.gain())) > 2 * tolerance ||
        std::abs(bias) > 2 * tolerance * (there.ours.deviation + std::abs(there.ours.mean))) {
      return false;
    }
  }
  return true;
}

void compare_normalisation(const std::vector<Line>& lines, const std::vector<int64_t>& channels,
                           const std::optional<Recipe>& recipe, double tolerance, Slips& slips) {
  std::vector<int64_t> in_place = channels;
  std::ranges::sort(in_place);
  if (!recipe && channels != in_place && undo_each_other(lines, channels, tolerance)) return;
  const Recipe ours = recipe.value_or(Recipe());
  Normalisation found = normalisation_of(lines, channels, in_place, ours, tolerance);
  const Normalisation moved = normalisation_of(lines, channels, channels, ours, tolerance);
  if (moved.count() < found.count()) found = moved;

  if (found.factor > 1) slips.emplace_back("missing 1/255: theirs is not scaled down as ours is");
  if (found.factor < 1)
    slips.emplace_back("extra 1/255: theirs is scaled down once more than ours");
  Numbers our_means;
  Numbers our_deviations;
  Numbers gains;
  Numbers biases;
  for (size_t c = 0; c < lines.size(); ++c) {
    our_deviations.push_back((ours.scale.empty() ? 1 : ours.scale.front()) / ours.gain(c));
    our_means.push_back(-ours.bias(c) * our_deviations.back());
    gains.push_back(lines[c].gain());
    biases.push_back(lines[c].bias(gains.back()));
  }
  // Without ours, a mean cannot be told from the scale that it follows.
  if (found.other_mean && (recipe || found.factor == 1)) {
    slips.push_back(recipe ? fmt::format("another mean: theirs is {}, and ours is {}",
                                         briefly(found.means), briefly(our_means))
                           : fmt::format("another mean: theirs is ours times {}, plus {}",
                                         briefly(gains), briefly(biases)));
  }
  if (found.other_deviation) {
    slips.push_back(recipe ? fmt::format("another deviation: theirs is {}, and ours is {}",
                                         briefly(found.deviations), briefly(our_deviations))
                           : fmt::format("another deviation: theirs is {} times ours",
                                         briefly(found.deviations)));
  }
}

void compare_padding(const Pairing& pairing, const std::vector<Line>& lines, const Numbers& levels,
                     double tolerance, Slips& slips) {
  for (size_t c = 0; c < pairing.padding.size(); ++c) {
    const Line& line = lines[c];
    const double theirs = (pairing.padding[c][0] - line.bias(line.gain())) / line.gain();
    const double gap = (theirs - pairing.padding[pairing.channels[c]][1]) / levels[c];
    if (std::abs(gap) <= 1.5 + 255 * tolerance) continue;
    slips.push_back(fmt::format("another padding: theirs is {:.0f} grey levels {}", std::abs(gap),
                                gap > 0 ? "lighter" : "darker"));
    return;
  }
}

void compare_detail(const Pairing& pairing, const std::vector<Line>& lines, const Numbers& levels,
                    Slips& slips) {
  double largest = 0;
  int64_t count = 0;
  int64_t beyond = 0;
  // The sums of the squared steps between neighbours.
  double their_edges = 0;
  double our_edges = 0;
  const auto& sizes = pairing.ours.sizes;
  for (const auto& frames : pairing.frames) {
    for (int64_t c = 0; c < sizes[kChannels]; ++c) {
      const double gain = lines[c].gain();
      const double bias = lines[c].bias(gain);
      std::array<double, 2> before = {};
      for (int64_t i = 0; i < sizes[kRows] * sizes[kColumns]; ++i, ++count) {
        const int64_t y = i / sizes[kColumns];
        const int64_t x = i % sizes[kColumns];
        const double theirs = (pairing.theirs.at(frames[0], c, y, x) - bias) / gain;
        const double ours = pairing.ours.at(frames[1], pairing.channels[c], y, x);
        const double gap = std::abs(theirs - ours) / levels[c];
        largest = std::max(largest, gap);
        beyond += gap > 1.5 ? 1 : 0;
        if (x > 0) their_edges += (theirs - before[0]) * (theirs - before[0]);
        if (x > 0) our_edges += (ours - before[1]) * (ours - before[1]);
        before = {theirs, ours};
      }
    }
  }
  if (beyond == 0) return;
  const double sharpness = std::sqrt(their_edges / our_edges);
  const std::string extent = fmt::format(
      "{:.2g}% of the values differ, by up to {:.0f} grey levels", 100.0 * beyond / count, largest);
  if (std::abs(sharpness - 1) > 0.015) {
    slips.push_back(fmt::format("another resize filter: theirs is {}. {}",
                                sharpness > 1
                                    ? "sharper, as with nearest, bicubic or no antialiasing"
                                    : "smoother, as with antialiasing or a second resize",
                                extent));
  } else {
    slips.push_back("fine detail: " + extent +
                    ", as with another decoder, lossy coding or a resize that is half a pixel off");
  }
}

}  // namespace

void compare_values(Pairing& pairing, const std::optional<Recipe>& recipe, double level,
                    Slips& slips) {
  const std::vector<Numbers> theirs = channels_of(pairing, 0);
  const std::vector<Numbers> ours = channels_of(pairing, 1);
  if (theirs.size() != ours.size()) {
    slips.push_back(
        fmt::format("channels: theirs has {}, and ours has {}", theirs.size(), ours.size()));
    return;
  }
  const double left = pair_channels(pairing, theirs, ours);
  if (left > 0.7) {
    slips.emplace_back("another picture: theirs does not show what ours does");
    return;
  }
  if (is_grey(theirs) != is_grey(ours)) {
    slips.push_back(fmt::format("channels: only {} is grey", is_grey(ours) ? "ours" : "theirs"));
    return;
  }
  if (!std::ranges::is_sorted(pairing.channels)) {
    slips.push_back(
        pairing.channels == Shape{2, 1, 0}
            ? "swapped channels: red and blue are exchanged, so one is RGB and one is BGR"
            : "swapped channels: theirs are our channels " + join(pairing.channels, ","));
  }
  std::vector<Line> lines;
  Numbers levels;
  for (size_t c = 0; c < theirs.size(); ++c) {
    levels.push_back(recipe ? std::abs(recipe->gain(pairing.channels[c])) : level);
    lines.push_back({spread_of(theirs[c]), spread_of(ours[pairing.channels[c]])});
  }
  // The less alike the two are, the less their contrasts say about their normalisations.
  const double tolerance = 2e-3 + 1.5 * std::sqrt(left);
  compare_normalisation(lines, pairing.channels, recipe, tolerance, slips);
  compare_padding(pairing, lines, levels, tolerance, slips);
  if (pairing.is_aligned) compare_detail(pairing, lines, levels, slips);
}

std::optional<Recipe> recognise_normalisation(const Planes& planes) {
  constexpr std::array kUsual = {
      "scale=1",
      "scale=1/255",
      "scale=1/255 mean=0.5 std=0.5",
      "scale=1/255 mean=0.485,0.456,0.406 std=0.229,0.224,0.225",
      "scale=1/255 mean=0.48145466,0.4578275,0.40821073 std=0.26862954,0.26130258,0.27577711",
      "scale=1/255 mean=0.45 std=0.225",
      "scale=1/255 mean=0.43216,0.394666,0.37645 std=0.22803,0.22145,0.216989",
      "scale=1 mean=103.939,116.779,123.68"};
  const auto& sizes = planes.sizes;
  for (const char* steps : kUsual) {
    Recipe recipe;
    apply_steps(recipe, steps);
    bool fits = recipe.mean.size() <= 1 || sizes[kChannels] == 3;
    for (int64_t i = 0; fits && i < sizes[kChannels] * sizes[kRows] * sizes[kColumns]; ++i) {
      const int64_t c = i % sizes[kChannels];
      const int64_t pixel = i / sizes[kChannels];
      const double value =
          planes.at(sizes[kFrames] / 2, c, pixel / sizes[kColumns], pixel % sizes[kColumns]);
      const double grey = (value - recipe.bias(c)) / recipe.gain(c);
      fits = std::abs(grey - std::clamp(std::round(grey), 0.0, 255.0)) < 0.15;
    }
    if (fits) return recipe;
  }
  return std::nullopt;
}

}  // namespace conrod::tools
