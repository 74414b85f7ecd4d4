#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace conrod::plan {
class Backend;
struct BackendOptions;
}  // namespace conrod::plan

namespace conrod::engine {

/// Shapes by the name of their input.
using Shapes = std::map<std::string, Shape>;

/// A precision for the nodes whose names match `pattern`, in which * and ? are wild.
struct Pin {
  std::string pattern;
  std::string precision = "fp32";
  /// Why the build chose it. Empty if the user did.
  std::string reason;
};

/// The values of a tensor that int8 is to cover.
struct Range {
  float low = 0;
  float high = 0;
};
/// By the name of their tensor.
using Ranges = std::map<std::string, Range>;

/// By the name of a layer's result, the mean of each channel of its input.
using Means = std::map<std::string, std::vector<float>>;

/// What a build that was held to a tolerance settled on.
struct Measured {
  std::string precision;
  double tolerance = 0;
  /// The largest on any sample.
  double error = 0;
};

/// What bounds a GPU's search for fast kernels.
struct Search {
  /// "low", "normal" or "high".
  std::string effort = "normal";
  /// The most scratch memory that a convolution or a product may use, in bytes.
  std::optional<int64_t> workspace;
};

/// What a build was asked for. An engine file keeps it, and it holds wherever the engine loads.
struct Choices {
  /// "fp32", "tf32", "fp16", "bf16", "int8" or "best".
  std::string precision = "fp32";
  /// Each entry gets a plan of its own.
  std::vector<Shapes> shapes;
  /// The last that matches a node holds.
  std::vector<Pin> pins;
  /// Under int8, a layer is quantised if its input has a range.
  Ranges ranges;
  /// With them, a layer's bias makes up for the shift that rounding its weights gives.
  Means means;
  std::optional<Measured> measured;
  /// Text that a face keeps with the engine, and that steers nothing.
  std::map<std::string, std::string> labels;
  Search search;

  /// The precision to plan for. Only what was measured is known to meet a tolerance.
  const std::string& settled() const { return measured ? measured->precision : precision; }
};

/// Where an engine runs, which is chosen anew whenever it loads.
struct Placement {
  /// "auto", "cpu", "cuda" or "cuda:N".
  std::string device = "auto";
  std::optional<int> threads;
  /// Makes backends in the device's place. For Conrod's own tests.
  std::function<std::shared_ptr<plan::Backend>(const plan::BackendOptions&)> stand_in;
};

/// What a load may do.
struct Loading {
  /// Without it, a load fails where it would have to time tactics or compile kernels.
  bool retune = true;
  /// Without it, the file's cache is passed over, and so none of its code runs.
  bool cached_kernels = true;
};

}  // namespace conrod::engine
