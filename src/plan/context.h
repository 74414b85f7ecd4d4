#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "plan/executable.h"
#include "plan/schedule.h"

namespace conrod::plan {

/// By the address of the step, or of the host's node.
using Timings = std::map<const void*, Measure>;

/// What one run in flight needs for itself: a queue, an arena, and the schedules that it has bound
/// to recent sizes.
class Context {
 public:
  explicit Context(Backend& backend);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Queue& queue() const { return *queue_; }

  /// Runs a compiled schedule on dense device tensors, aligned to `kPortAlignment`. With `timings`,
  /// it also times each step.
  void run(const std::shared_ptr<const Schedule>& schedule, const ir::Binding& binding,
           const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, Timings* timings);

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
  std::map<const Schedule*, Recent> recent_;
};

}  // namespace conrod::plan
