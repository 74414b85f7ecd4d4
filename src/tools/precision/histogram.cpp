#include "tools/precision/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "engine/quantise.h"

namespace conrod::tools {
namespace {

double sum_of(std::span<const double> counts) {
  return std::accumulate(counts.begin(), counts.end(), 0.0);
}

/// The Kullback-Leibler divergence of the first `kept` bins, with the rest clipped into the last,
/// from the same bins merged into `levels`.
double divergence(std::span<const double> counts, int kept, int levels) {
  const double inside = sum_of(counts.first(kept));
  const double clipped = sum_of(counts.subspan(kept));
  const double all = inside + clipped;
  double sum = 0;
  for (int level = 0; level < levels; ++level) {
    const int first = level * kept / levels;
    const auto bins = counts.subspan(first, (level + 1) * kept / levels - first);
    const auto filled =
        static_cast<double>(std::ranges::count_if(bins, [](double count) { return count > 0; }));
    // Half a count stands in where only clipped values land.
    const double merged = filled > 0 ? sum_of(bins) / filled : 0.5;
    for (int bin = first; bin < first + std::ssize(bins); ++bin) {
      const double share = (counts[bin] + (bin == kept - 1 ? clipped : 0)) / all;
      if (share > 0) sum += share * std::log(share * inside / merged);
    }
  }
  return inside > 0 ? sum : INFINITY;
}

}  // namespace

Calibration calibration_named(const std::string& name) {
  if (name == "minmax") return Calibration::MinMax;
  if (name == "percentile") return Calibration::Percentile;
  CONROD_CHECK(name == "entropy",
               "there is no calibration {}\n  choose minmax, percentile or entropy",
               in_quotes(name));
  return Calibration::Entropy;
}

void Histogram::add(std::span<const float> values) {
  for (const float x : values) {
    if (!std::isfinite(x)) continue;
    extremes_.low = std::min(extremes_.low, x);
    extremes_.high = std::max(extremes_.high, x);
  }
  widen_to(std::max(-extremes_.low, extremes_.high));
  const double bins_per_unit = kBins / reach_;
  for (const float x : values) {
    if (x != 0 && std::isfinite(x))
      ++(x < 0 ? negative_ : positive_)[static_cast<int>(std::abs(x) * bins_per_unit)];
  }
}

void Histogram::widen_to(float magnitude) {
  if (magnitude == 0) return;
  if (reach_ == 0) reach_ = std::exp2(std::ilogb(magnitude));
  for (; reach_ <= magnitude; reach_ *= 2) {
    for (Side* side : {&negative_, &positive_}) {
      Side wider(kBins);
      for (int bin = 0; bin < kBins; ++bin) wider[bin / 2] += (*side)[bin];
      *side = std::move(wider);
    }
  }
}

engine::Range Histogram::range(Calibration method) const {
  if (method == Calibration::MinMax || reach_ == 0) return extremes_;
  const bool by_entropy = method == Calibration::Entropy;
  const float high = by_entropy ? least_divergent_limit() : percentile(positive_);
  const float low = by_entropy ? -high : -percentile(negative_);
  return {std::max(extremes_.low, low), std::min(extremes_.high, high)};
}

float Histogram::percentile(const Side& side) const {
  constexpr double kClippedShare = 1e-5;
  double allowed = sum_of(side) * kClippedShare;
  int kept = kBins;
  while (kept > 0 && (allowed -= side[kept - 1]) >= 0) --kept;
  return static_cast<float>(edge_of(kept));
}

float Histogram::least_divergent_limit() const {
  constexpr int kStride = 8;
  const int levels = extremes_.low < 0 && extremes_.high > 0 ? 128 : 255;
  Side counts(kBins);
  std::ranges::transform(negative_, positive_, counts.begin(), std::plus<>());
  int used = kBins;
  while (counts[used - 1] == 0) --used;
  // A limit that clips the bulk of the values also leaves a shape that the levels hold exactly.
  constexpr double kMostClipped = 1e-3;
  const double most_clipped = sum_of(counts) * kMostClipped;
  int best = used;
  double least = INFINITY;
  for (int kept = used; kept >= levels; kept -= kStride) {
    if (sum_of(std::span(counts).subspan(kept)) > most_clipped) break;
    if (const double found = divergence(counts, kept, levels); found < least) {
      least = found;
      best = kept;
    }
  }
  return static_cast<float>(edge_of(best));
}

double Histogram::noise(const engine::Range& range) const {
  const double step = engine::step_of(range);
  double noise = 0;
  double signal = 0;
  for (const auto& [side, limit] :
       {std::pair(&negative_, -range.low), std::pair(&positive_, range.high)}) {
    for (int bin = 0; bin < kBins; ++bin) {
      const double value = (edge_of(bin) + edge_of(bin + 1)) / 2;
      signal += (*side)[bin] * value * value;
      noise += (*side)[bin] * (value > limit ? std::pow(value - limit, 2)
                                             : std::min(step * step / 12, value * value));
    }
  }
  return signal > 0 ? std::sqrt(noise / signal) : 0;
}

}  // namespace conrod::tools
