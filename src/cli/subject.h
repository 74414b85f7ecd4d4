#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "engine/engine.h"
#include "tools/sample_set.h"

namespace conrod::cli {

/// The model or engine that a command works on, with the options of `build`.
class Subject {
 public:
  /// `kinds` names the file in the help, as in "MODEL|ENGINE".
  void declare(Options& options, const std::string& kinds);

  /// For a command that measures the engine as it is: `--samples` and `--tolerance` are then its
  /// own, and steer the build only as far as int8 and best need them.
  void leave_samples_to_command() { steers_ = false; }

  const std::string& file() const { return file_; }
  bool is_engine() const;
  const engine::Placement& placement() const { return placement_; }
  const std::vector<engine::Shapes>& shapes() const { return shapes_; }

  std::optional<double> tolerance() const { return tolerance_; }
  bool has_samples() const { return samples_.has_value(); }
  /// Whether a build would calibrate on the samples.
  bool calibrates() const;
  /// Empty without `--samples`.
  tools::SampleSet samples(const engine::Signature& signature,
                           const std::vector<engine::Shapes>& tuned) const;

  /// The model, with any preprocessing that was asked for.
  onnx::Model read() const;
  engine::Imported import() const;
  engine::Engine tune(engine::Imported imported, std::vector<engine::Shapes> shapes) const;
  engine::Engine load() const;

  /// Fails if writing `output` would overwrite the file.
  void check_spared(const std::string& output) const;

 private:
  void finish();
  void load_plugins() const;
  std::string precision() const;

  std::string file_;
  engine::Placement placement_;
  std::optional<std::string> precision_;
  std::vector<std::string> preprocess_;
  std::vector<std::string> plugins_;
  std::vector<std::string> shape_arguments_;
  std::vector<engine::Shapes> shapes_;
  std::vector<std::string> pin_arguments_;
  std::vector<engine::Pin> pins_;
  std::optional<std::string> samples_;
  std::optional<double> tolerance_;
  std::optional<std::string> calibration_;
  std::optional<std::string> effort_;
  std::optional<std::string> workspace_;
  engine::Search search_;
  bool no_retune_ = false;
  bool no_cached_kernels_ = false;
  bool steers_ = true;
};

}  // namespace conrod::cli
