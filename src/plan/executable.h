#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/backend.h"
#include "plan/cost.h"
#include "plan/pins.h"

namespace conrod::plan {

struct Schedule;

/// What a profile found of one step, summed over the times that one run reaches it.
struct Measure {
  double seconds = 0;
  int64_t calls = 0;
  Cost cost;
  /// The most bytes of the arena that hold live values or scratch memory while it runs.
  int64_t live_bytes = 0;
  /// The size of the arena for its stretch of device work.
  int64_t arena_bytes = 0;
  /// Whether it shared a launch with a neighbouring step.
  bool joined = false;
};

/// One step of a plan, for people.
struct StepReport : Measure {
  /// For example "Conv+add+max".
  std::string work;
  /// The tactic's name, or "host".
  std::string tactic;
  /// The first result as it is stored, such as "float16[1,64,56,56]".
  std::string result;
  /// "int8" for a product of bytes. Otherwise the narrowest float type in which it reads or writes
  /// activations, such as "fp16", or failing that its result's type.
  std::string precision;
  /// How its first result lies: "row-major", "channels-last" or "strided".
  std::string layout;
  ir::Origins origins;
  /// How deep it lies inside If and Loop bodies.
  int depth = 0;
};

struct RunOptions {
  /// With a stream, the run only enqueues its work there.
  std::optional<uintptr_t> stream;
  /// Leaves the outputs on the backend's device.
  bool outputs_on_device = false;
  /// Empty, or for each output the dense tensor to write it into, on the host or the device.
  std::vector<std::optional<Tensor>> into;
  /// The run fails once it has taken this many seconds, or once `cancelled` says so.
  std::optional<double> timeout;
  std::function<bool()> cancelled;
};

/// Runs a schedule's kernels in place of a `Context`, to look at what they store.
class Watcher {
 public:
  virtual ~Watcher() = default;
  /// As `Context::run`. The groups still have their constants.
  virtual void run(const Schedule& schedule, const ir::Binding& binding,
                   const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                   Queue& queue) = 0;
};

/// A graph, ready to run on a backend: a general plan for any sizes, and a special plan for each
/// binding that it was tuned for.
class Executable {
 public:
  /// Turns a freshly lowered or specialised graph into the one to plan.
  using Prepare = std::function<void(ir::Graph&)>;

  /// Each of `tuned` binds all the symbols of the graph's inputs.
  Executable(std::shared_ptr<Backend> backend, ir::Graph graph, std::vector<ir::Binding> tuned,
             Prepare prepare, Pins pins = {});
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  /// Thread-safe. The inputs have the graph's types and ranks, and lie on the host or on the
  /// backend's device. Outputs belong to the caller, and share memory with nothing.
  Data run(const Data& inputs, const RunOptions& options = {}) const;
  /// The same, in the room that `outputs` has from an earlier run.
  void run(const Data& inputs, const RunOptions& options, Data& outputs) const;

  /// The steps of the plan that was tuned first, or of the general plan.
  std::vector<StepReport> steps() const;
  /// Runs `inputs`, and times each step that they reach.
  std::vector<StepReport> profile(const Data& inputs) const;

  /// Runs a twin of the plan that serves `inputs`, with the same groups and tactics, through
  /// `watcher`. `graph` is the constructor's, lowered again.
  Data watch(ir::Graph graph, const Data& inputs, Watcher& watcher) const;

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
