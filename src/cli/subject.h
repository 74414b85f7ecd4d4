#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"
#include "engine/engine.h"

namespace conrod::cli {

/// The model or engine that a command works on, with the options of `build`.
class Subject {
 public:
  /// `kinds` names the file in the help, as in "MODEL|ENGINE".
  void declare(Options& options, const std::string& kinds);

  const std::string& file() const { return file_; }
  bool is_engine() const;
  const engine::Placement& placement() const { return placement_; }
  const std::vector<engine::Shapes>& shapes() const { return shapes_; }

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

  std::string file_;
  engine::Placement placement_;
  std::optional<std::string> precision_;
  std::vector<std::string> preprocess_;
  std::vector<std::string> plugins_;
  std::vector<std::string> shape_arguments_;
  std::vector<engine::Shapes> shapes_;
};

}  // namespace conrod::cli
