// Builds that samples guide: int8 calibration, and the fastest engine within a tolerance.
#pragma once

#include <optional>
#include <string>

#include "engine/engine.h"
#include "tools/precision/histogram.h"
#include "tools/sample_set.h"

namespace conrod::tools {

struct Guidance {
  SampleSet samples;
  /// With samples but no tolerance, int8 is calibrated and its error noted, "best" is held to 0.01,
  /// and any other precision to its usual tolerance.
  std::optional<double> tolerance;
  /// By default `Percentile`.
  std::optional<Calibration> calibration;
};

/// The precision of a build that names none.
inline std::string default_precision(bool has_tolerance) { return has_tolerance ? "best" : "fp32"; }

/// Without samples it is the `Engine`'s constructor. Ranges that `choices` has already are kept.
engine::Engine build_engine(engine::Imported imported, engine::Choices choices,
                            const engine::Placement& placement, const Guidance& guidance);

/// What the build measured, and which nodes it kept wide and why. It may be empty.
std::string account_of(const engine::Engine& engine);

}  // namespace conrod::tools
