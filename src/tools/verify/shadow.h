// Running an engine's own kernels one by one, each beside the plain operations in float32.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace conrod::tools {

/// What was seen of one kernel. Of a kernel in a loop, it is the worst trip.
struct Sighting {
  ir::Origins origins;
  std::string work;
  std::string tactic;
  /// The error of what it stored, and the largest of what it read.
  double error = 0;
  double inherited = 0;
  /// Its error against the plain operations on what it read, if that is more than rounding gives.
  std::optional<double> miscalculation;
  /// The largest true magnitude that it must hold in 16 bits, and whether that is too much.
  double narrow_peak = 0;
  bool overflows = false;
  /// Its results lie where 16 bits hold few of their digits, or none.
  bool underflows = false;
};

struct Shadowing {
  std::vector<Sighting> kernels;
  /// The kernel from which on an error beyond the tolerance leads, without a break, to a result.
  std::optional<size_t> first_wrong;
  Data outputs;
};

/// It holds a value, twice, only as long as the plan needs it.
Shadowing shadow(const engine::Engine& engine, const Data& inputs, double tolerance);

}  // namespace conrod::tools
