// Building and loading engines in TensorRT's terms.
#pragma once

#include "engine/engine.h"
#include "tools/tensorrt/interface.h"
#include "tools/tensorrt/profile.h"

namespace conrod::tools::tensorrt {

/// TensorRT's flags allow precisions, where Conrod is asked for one.
struct Precisions {
  bool tf32 = true;
  bool fp16 = false;
  bool bf16 = false;
  bool int8 = false;
  bool best = false;
  bool strongly_typed = false;

  bool operator==(const Precisions&) const = default;
};

struct Config {
  Device device;
  Precisions precisions;
  Envelope envelope;
  /// One that asks for no more than the engine's own precision is harmless.
  std::vector<engine::Pin> pins;
  engine::Ranges ranges;
  Cache::Entries timings;
  /// From 0, which builds fastest, to 5.
  int optimisation_level = 3;
};

/// For a model whose notes were given already.
engine::Imported import_again(onnx::Model model);

/// The model behind `interface`, and with int64 as int32 if the release of TensorRT binds it so.
engine::Imported bound(engine::Imported imported, Interface interface);

/// Checks the profile, and guesses a range for each input whose shape it leaves open.
Profile completed(Profile profile, const engine::Imported& imported, int64_t batch = 1);

engine::Engine build(engine::Imported imported, Config config);

/// `name` says in errors where the content came from.
engine::Engine load(const Bytes& content, const std::string& name, Device device);

}  // namespace conrod::tools::tensorrt
