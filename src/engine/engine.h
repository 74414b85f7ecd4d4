#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/imported.h"
#include "engine/options.h"
#include "plan/executable.h"

namespace conrod::lower {
struct Analysis;
}  // namespace conrod::lower

namespace conrod::engine {

struct EngineFile;

/// A model that is tuned for a device and ready to run. It depends on no file, and any number of
/// threads may use it at once.
class Engine {
 public:
  /// What `answers` holds need not be tuned or compiled again.
  Engine(Imported imported, Choices choices, const Placement& placement,
         Cache::Entries answers = {});
  /// Tunes again, and notes it, wherever the file's answers do not hold.
  static Engine load(const std::string& path, const Placement& placement, Loading loading = {});
  /// The same for a file's content, which it copies. `path` names it in messages.
  static Engine load(const Bytes& content, const std::string& path, const Placement& placement,
                     Loading loading = {});

  void save(const std::string& path) const;
  /// What `save` would write.
  Bytes serialise() const;

  /// `inputs` are in the signature's order, and lie on the host or on the engine's device.
  Data run(const Data& inputs, const plan::RunOptions& options = {}) const;
  /// The same, in the room that `outputs` has from an earlier run.
  void run(const Data& inputs, const plan::RunOptions& options, Data& outputs) const;

  const Signature& signature() const { return signature_; }
  const Choices& choices() const { return choices_; }
  /// What it computes in: "int8" if that was asked for, or else the backend's precision.
  std::string precision() const;
  /// Whether it has int8 layers that the model as written has not.
  bool is_calibrated() const;
  /// Parsed anew, since a parsed model holds copies of many of its weights.
  onnx::Model model() const;
  /// The model lowered anew as the engine runs it, so with the layers that it quantises.
  lower::Analysis analyse() const;
  /// The same as the engine's plans start from it, with no facts about the model's nodes.
  ir::Graph graph() const;
  /// Rewrites a lowered graph as the engine does before it plans.
  void rewrite(ir::Graph& graph) const;
  const plan::Executable& executable() const { return *executable_; }
  const plan::Backend& backend() const { return executable_->backend(); }

 private:
  Engine(Imported imported, Choices choices, const Placement& placement,
         const std::shared_ptr<Cache>& cache);
  /// Nothing if it would have to tune.
  static std::optional<Engine> as_tuned(const EngineFile& file, const std::string& path,
                                        const Placement& placement);

  EngineFile as_file() const;
  void check_devices(const Data& inputs, const plan::RunOptions& options) const;
  void check_destinations(const plan::RunOptions& options) const;

  onnx::Files files_;
  Choices choices_;
  Signature signature_;
  plan::Executable::Prepare prepare_;
  std::unique_ptr<const plan::Executable> executable_;
};

}  // namespace conrod::engine
