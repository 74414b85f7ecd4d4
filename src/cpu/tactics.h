#pragma once

#include <memory>
#include <vector>

#include "cpu/machine.h"
#include "plan/backend.h"

namespace conrod::cpu {

/// Whether an anchor's kernels take and give channels-last tensors.
inline bool works_on_pixels(const ir::Op& anchor) {
  return anchor.is<ir::op::Conv, ir::op::ConvTranspose, ir::op::Pool>();
}

/// Every way to run `group`: the cheapest for sizes near `typical` first, the reference last.
std::vector<plan::Tactic> ranked_tactics(const std::shared_ptr<Machine>& machine,
                                         plan::WeightStore& weights, const plan::Group& group,
                                         const ir::Binding& typical);

/// See `plan::Backend::narrowable_operands`.
std::vector<bool> narrowable_operands(Machine& machine, const plan::Group& group,
                                      const ir::Binding& typical);

}  // namespace conrod::cpu
