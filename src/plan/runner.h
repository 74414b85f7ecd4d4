#pragma once

#include <span>

#include "plan/program.h"
#include "plan/region_plans.h"
#include "reference/interpreter.h"

namespace conrod::plan {

/// A copy of `tensor` in new memory on `device`.
Tensor copy_to(Device device, const Tensor& tensor, Queue& queue);

/// One run of a program.
class Runner : public reference::Interpreter {
 public:
  Runner(const Program& program, Context& context, Device device, RegionPlans& regions,
         Timings* timings, Watcher* watcher = nullptr)
      : program_(program),
        context_(context),
        device_(device),
        regions_(regions),
        timings_(timings),
        watcher_(watcher) {}

  /// Computes each output straight into its buffer, if it has one that turns out to fit.
  void aim(std::span<const std::optional<Tensor>> buffers) { buffers_ = buffers; }

 protected:
  void compute(const ir::Node& node, const Data& inputs, const ir::Binding& binding,
               Data& results) override;
  Data run_deferred(const ir::op::Deferred& op, Data inputs) override;
  Datum to_host(const Datum& datum) override;

 private:
  void count_time(const void* key, double start);
  bool is_port(const Tensor& tensor) const;
  void launch(const ir::Node& node, const std::shared_ptr<const Schedule>& schedule,
              const Data& data, const ir::Binding& binding, Data& results);
  /// Makes `tensor` the memory into which a stretch computes `value`.
  void place(ir::Value value, const ir::Binding& binding, Tensor& tensor);

  const Program& program_;
  Context& context_;
  Device device_;
  RegionPlans& regions_;
  Timings* timings_;
  Watcher* watcher_;
  std::span<const std::optional<Tensor>> buffers_;
};

}  // namespace conrod::plan
