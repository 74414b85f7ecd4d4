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
    } else {
      in_place_ = !epilogue_.emplace(problem, column_axis, span).needs_room();
    }
    if (!in_place_)
      sums_ = workspace.add<float>(kMostBlockRows * simd::kMaxPanel, problem.machine.threads());
  }

  simd::Sink sink(const plan::Arguments& arguments, const Block& block, int worker) const {
    simd::Sink sink;
    if (epilogue_) sink = epilogue_->sink(arguments, block.row).at(0, block.column);
    if (in_place_) return sink;
    sink.out = sums_.in(arguments, worker);
    sink.pitch = simd::kMaxPanel;
    sink.out_in_halves = false;
    return sink;
  }

  void finish(const plan::Arguments& arguments, const Block& block, int worker) const {
    if (epilogue_)
      epilogue_->finish(arguments, block, in_place_ ? nullptr : sums_.in(arguments, worker));
    if (requantiser_) requantiser_->run(arguments, block, sums_.in(arguments, worker));
  }

 private:
  std::optional<Epilogue> epilogue_;
  std::optional<Requantiser> requantiser_;
  bool in_place_ = false;
  Workspace::Array<float> sums_;
};

}  // namespace conrod::cpu
