#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/imported.h"
#include "engine/options.h"
#include "plan/executable.h"

namespace conrod::engine {

/// A model that is tuned for a device and ready to run. It depends on no file, and any number of
/// threads may use it at once.
class Engine {
 public:
  /// What `answers` holds need not be tuned or compiled again.
  Engine(Imported imported, Choices choices, const Placement& placement,
         Cache::Entries answers = {});
  /// Tunes again, and notes it, wherever the file's answers do not hold.
  static Engine load(const std::string& path, const Placement& placement);

  void save(const std::string& path) const;

  /// `inputs` are in the signature's order, and lie on the host or on the engine's device.
  Data run(const Data& inputs, const plan::RunOptions& options = {}) const;

  const Signature& signature() const { return signature_; }
  const Choices& choices() const { return choices_; }
  /// Parsed anew, since a parsed model holds copies of many of its weights.
  onnx::Model model() const;
  const plan::Executable& executable() const { return *executable_; }
  const plan::Backend& backend() const { return executable_->backend(); }

 private:
  void check_devices(const Data& inputs, const plan::RunOptions& options) const;
  void check_destinations(const plan::RunOptions& options) const;

  onnx::Files files_;
  Choices choices_;
  Signature signature_;
  std::unique_ptr<const plan::Executable> executable_;
};

}  // namespace conrod::engine
