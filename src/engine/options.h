#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace conrod::engine {

/// Shapes by the name of their input.
using Shapes = std::map<std::string, Shape>;

/// What a build was asked for. An engine file keeps it, and it holds wherever the engine loads.
struct Choices {
  /// "fp32", "tf32", "fp16", "bf16", "int8" or "best".
  std::string precision = "fp32";
  /// Each entry gets a plan of its own.
  std::vector<Shapes> shapes;
};

/// Where an engine runs, which is chosen anew whenever it loads.
struct Placement {
  /// "auto", "cpu", "cuda" or "cuda:N".
  std::string device = "auto";
  std::optional<int> threads;
};

}  // namespace conrod::engine
