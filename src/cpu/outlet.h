#pragma once

#include <optional>

#include "cpu/epilogue.h"
#include "cpu/packing.h"
#include "cpu/requantiser.h"
#include "cpu/words.h"

namespace conrod::cpu {

/// Where a block of sums goes, be they of floats or of bytes. The arguments are an `Epilogue`'s.
class Outlet {
 public:
  Outlet(const Problem& problem, int column_axis, int64_t span, Workspace& workspace) {
    if (multiplies_bytes(problem.group) && problem.group.formula.steps.size() > 1) {
      requantiser_.emplace(problem, column_axis);
      sums_ = workspace.add<float>(kMostBlockRows * simd::kMaxPanel, problem.machine.threads());
    } else {
      epilogue_.emplace(problem, column_axis, span);
    }
  }

  simd::Sink sink(const plan::Arguments& arguments, const Block& block, int worker) const {
    if (epilogue_) return epilogue_->sink(arguments, block.row).at(0, block.column);
    return {sums_.in(arguments, worker), simd::kMaxPanel};
  }

  void finish(const plan::Arguments& arguments, const Block& block, int worker) const {
    if (epilogue_) epilogue_->finish(arguments, block);
    if (requantiser_) requantiser_->run(arguments, block, sums_.in(arguments, worker));
  }

 private:
  std::optional<Epilogue> epilogue_;
  std::optional<Requantiser> requantiser_;
  Workspace::Array<float> sums_;
};

}  // namespace conrod::cpu
