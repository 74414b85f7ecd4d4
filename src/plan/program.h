#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "plan/context.h"
#include "plan/executable.h"
#include "plan/tune.h"

namespace conrod::plan {

/// One plan: the graph that is left for the host, in which each stretch of device work is a single
/// node that stands for a compiled schedule.
class Program {
 public:
  /// `hints` has likely values for some of the graph's symbols.
  Program(ir::Graph graph, Backend& backend, const Pins& pins, ir::Binding hints,
          Constants constants = Constants::Released);
  /// Adds its schedules to `made`, for the caller to compile together with others.
  Program(ir::Graph graph, Backend& backend, const Pins& pins, ir::Binding hints,
          std::vector<Schedule*>& made);

  const ir::Graph& driver() const { return driver_; }
  const ir::Binding& hints() const { return hints_; }
  /// Null for a node that runs on the host.
  std::shared_ptr<const Schedule> schedule_of(const ir::Node& node) const;

  /// With `timings`, only the steps that they hold.
  std::vector<StepReport> report(const Timings* timings = nullptr) const;

 private:
  ir::Graph make_driver(ir::Graph& graph, Backend& backend, const Pins& pins,
                        std::vector<Schedule*>& made);
  void report(const ir::Graph& graph, int depth, const Timings* timings,
              std::vector<StepReport>& reports) const;

  std::unordered_map<const ir::Node*, std::shared_ptr<const Schedule>> schedules_;
  ir::Binding hints_;
  ir::Graph driver_;
};

}  // namespace conrod::plan
