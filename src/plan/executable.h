#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/backend.h"

namespace conrod::plan {

/// One step of a plan, for people.
struct StepReport {
  /// For example "Conv+add+max".
  std::string work;
  /// The tactic's name, or "host".
  std::string tactic;
  /// The first result as it is stored, such as "float16[1,64,56,56] channels-last".
  std::string result;
  ir::Origins origins;
  /// How deep it lies inside If and Loop bodies.
  int depth = 0;
  /// In a profile, the time it takes in one run.
  double seconds = 0;
};

struct RunOptions {
  /// With a stream, the run only enqueues its work there.
  std::optional<uintptr_t> stream;
  /// Leaves the outputs on the backend's device.
  bool outputs_on_device = false;
  /// Empty, or for each output the dense tensor to write it into, on the host or the device.
  std::vector<std::optional<Tensor>> into;
};

/// A graph, ready to run on a backend: a general plan for any sizes, and a special plan for each
/// binding that it was tuned for.
class Executable {
 public:
  /// Turns a freshly lowered or specialised graph into the one to plan.
  using Prepare = std::function<void(ir::Graph&)>;

  /// Each of `tuned` binds all the symbols of the graph's inputs.
  Executable(std::shared_ptr<Backend> backend, ir::Graph graph, std::vector<ir::Binding> tuned,
             Prepare prepare);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  /// Thread-safe. The inputs have the graph's types and ranks, and lie on the host or on the
  /// backend's device. Outputs belong to the caller, and share memory with nothing.
  Data run(const Data& inputs, const RunOptions& options = {}) const;

  /// The steps of the plan that was tuned first, or of the general plan.
  std::vector<StepReport> steps() const;
  /// Runs `inputs`, and times each step that they reach.
  std::vector<StepReport> profile(const Data& inputs) const;

  /// A copy of a host tensor on the backend's device, or the reverse.
  Tensor to_device(const Tensor& tensor) const;
  Tensor to_host(const Tensor& tensor) const;
  /// Waits for the runs that were enqueued, and raises any error that they met.
  void wait() const;

  Backend& backend() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace conrod::plan
