#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/recycler.h"
#include "plan/executable.h"
#include "plan/schedule.h"
#include "reference/frame.h"

namespace conrod::plan {

/// By the address of the step, or of the host's node.
using Timings = std::map<const void*, Measure>;

/// What one run in flight needs for itself: a queue, an arena, the schedules that it has bound
/// to recent sizes, and room for the host's work.
class Context {
 public:
  /// Kept from run to run, so that a run like the last allocates nothing.
  struct Scratch {
    reference::Spares spares;
    /// For the outputs that a CPU gives to the caller.
    Recycler outputs;
    std::map<const ir::Graph*, reference::Frame> frames;
    /// Of the stretch that is being launched.
    std::vector<Tensor> ports;
    Shape shape;
  };

  explicit Context(Backend& backend);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Queue& queue() const { return *queue_; }
  Scratch& scratch() { return scratch_; }
  /// `driver` must outlive the context's runs.
  reference::Frame& frame_for(const ir::Graph& driver);
  /// Lets go of whatever a run that failed has left there.
  void drop_scratch();

  /// Runs a compiled schedule on dense device tensors, aligned to `kPortAlignment`. With `timings`,
  /// it also times each step.
  void run(const std::shared_ptr<const Schedule>& schedule, const ir::Binding& binding,
           std::span<const Tensor> inputs, std::span<const Tensor> outputs, Timings* timings);

 private:
  class Instance;
  struct Recent {
    std::weak_ptr<const Schedule> schedule;
    /// The last used first.
    std::list<Instance> instances;
  };

  Instance& instance_for(const std::shared_ptr<const Schedule>& schedule,
                         const ir::Binding& binding);

  bool side_by_side_;
  std::unique_ptr<Queue> queue_;
  Tensor arena_;
  Scratch scratch_;
  std::map<const Schedule*, Recent> recent_;
};

}  // namespace conrod::plan
