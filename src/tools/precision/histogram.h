#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/options.h"

namespace conrod::tools {

enum class Calibration : uint8_t { MinMax, Percentile, Entropy };
/// Fails, listing the names, if there is none such.
Calibration calibration_named(const std::string& name);

/// The values that one tensor takes. Its bins widen as larger ones come, so one pass is enough.
class Histogram {
 public:
  /// Passes over NaNs and infinities.
  void add(std::span<const float> values);

  /// It includes zero.
  engine::Range range(Calibration method) const;
  /// The relative error, in the Euclidean norm, that rounding and clipping to `range` would give.
  double noise(const engine::Range& range) const;

 private:
  static constexpr int kBins = 4096;
  /// Counts by magnitude. Zeros are left out, since every range holds them exactly.
  using Side = std::vector<double>;

  void widen_to(float magnitude);
  double edge_of(int bin) const { return reach_ * bin / kBins; }
  float percentile(const Side& side) const;
  float least_divergent_limit() const;

  Side negative_ = Side(kBins);
  Side positive_ = Side(kBins);
  /// A power of two beyond every magnitude so far.
  double reach_ = 0;
  engine::Range extremes_;
};

}  // namespace conrod::tools
