// Which designs are offered for two steps in a row, and for which sizes they beat those steps.
#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "cuda/joint.h"
#include "cuda/tactics.h"
#include "plan/cost.h"

namespace conrod::cuda {
namespace {

double real(int64_t count) { return static_cast<double>(count); }

/// Rough times of one joint, in a multiprocessor's cycles. On an H100 they are
/// typically within a quarter.
class Estimator {
 public:
  Estimator(const plan::Group& first, const plan::Group& second, const Gpu& gpu)
      : groups_{first, second}, gpu_(gpu) {
    for (plan::Group& group : groups_) {
      for (plan::Operand& input : group.inputs) input.constant.reset();
    }
  }

  double apart(const ir::Binding& binding) const {
    constexpr double kLaunch = 2400;
    constexpr double kBytesPerCycle = 12;
    constexpr double kOperationsPerCycle = 2500;
    double cycles = 0;
    for (const plan::Group& group : groups_) {
      const plan::Cost cost = plan::cost_of(group, binding);
      cycles +=
          kLaunch + std::max(cost.bytes / kBytesPerCycle, cost.operations / kOperationsPerCycle) /
                        gpu_.multiprocessors;
    }
    return cycles;
  }

  double together(const Footprint& f, const ir::Binding& binding) const {
    constexpr double kLaunch = 1770;
    constexpr double kIssuedPerCycle = 3.8;
    constexpr double kBytesPerCycle = 60;
    constexpr double kWait = 275;
    const double each = real(ceil_div(f.grid.blocks.evaluate(binding), gpu_.multiprocessors));
    const double at_once = real(std::max<int64_t>(
        1, std::min({int64_t{gpu_.shared_bytes / f.grid.shared_bytes},
                     int64_t{2048 / f.grid.threads}, 65536 / (f.grid.threads * f.registers)})));
    // Much of the constants' copying overlaps the kernel before.
    const double busy = real(f.issued) / kIssuedPerCycle +
                        (real(f.moved_bytes) + real(f.constant_bytes) / 2) / kBytesPerCycle;
    const double latency = kWait * real(f.waits) + real(f.longest);
    return kLaunch + each * busy + std::max(1.0, each / at_once) * latency;
  }

 private:
  std::array<plan::Group, 2> groups_;
  const Gpu& gpu_;
};

/// For sizes that vary: each binding takes the design with the best estimate, or none.
class BestEstimate final : public plan::Kernel {
 public:
  BestEstimate(Estimator estimator, const Designs& designs) : estimator_(std::move(estimator)) {
    for (const Design& design : designs) variants_.emplace_back(design.footprint, design.make());
  }

  bool holds(int input) const override { return variants_.front().second->holds(input); }

  std::unique_ptr<plan::Launch> bind(const ir::Binding& binding,
                                     plan::Queue& queue) const override {
    const auto cycles = [&](const Variant& variant) {
      return estimator_.together(variant.first, binding);
    };
    const Variant& best = *std::ranges::min_element(variants_, {}, cycles);
    return cycles(best) < estimator_.apart(binding) ? best.second->bind(binding, queue) : nullptr;
  }

  void keep() const override {
    for (const Variant& variant : variants_) variant.second->keep();
  }

 private:
  using Variant = std::pair<Footprint, std::unique_ptr<plan::Kernel>>;
  Estimator estimator_;
  std::vector<Variant> variants_;
};

Designs designs_that_fit(const plan::Group& first, const plan::Group& second, Toolbox& toolbox) {
  constexpr int64_t kMostRegisters = 255;
  if (ir::product(first.output().shape) == 0 || ir::product(second.output().shape) == 0) return {};
  Designs designs;
  for (const auto find : {expansion_designs, bottleneck_designs, prologue_designs}) {
    for (Design& design : find(first, second, toolbox)) {
      const Footprint& f = design.footprint;
      if (f.grid.shared_bytes <= toolbox.gpu.shared_bytes && f.registers <= kMostRegisters)
        designs.push_back(std::move(design));
    }
  }
  return designs;
}

Tactics tactics_to_time(const Designs& designs, const Estimator& estimator,
                        const Request& request) {
  // An estimate may be off by that much.
  const double hopeless = 1.5 * estimator.apart(request.typical);
  const size_t count = request.is_thorough() ? 15 : 5;
  std::multimap<double, const Design*> ranked;
  for (const Design& design : designs)
    ranked.emplace(estimator.together(design.footprint, request.typical), &design);
  Tactics tactics;
  for (const auto& [cycles, design] : ranked) {
    if (cycles > hopeless || tactics.size() == count) break;
    tactics.push_back({design->name, design->make});
  }
  return tactics;
}

Designs designs_for_any_size(const Designs& designs, const Estimator& estimator,
                             const Request& request) {
  Designs chosen;
  for (const ir::Binding& binding : request.sizes_to_serve(designs.front().footprint.grid.blocks)) {
    const auto cycles = [&](const Design& design) {
      return estimator.together(design.footprint, binding);
    };
    const Design& best = *std::ranges::min_element(designs, {}, cycles);
    const auto is_close = [&](const Design& other) {
      return cycles(other) < kClearGain * cycles(best);
    };
    if (cycles(best) < estimator.apart(binding) && std::ranges::none_of(chosen, is_close))
      chosen.push_back(best);
  }
  return chosen;
}

}  // namespace

Tactics joint_tactics(const plan::Group& first, const Request& request, const plan::Tactic& apart) {
  const Designs designs = designs_that_fit(first, request.group, request.toolbox);
  if (designs.empty()) return {};
  const Estimator estimator(first, request.group, request.toolbox.gpu);
  if (request.is_timed() && plan::is_timeable(first)) {
    Tactics tactics = tactics_to_time(designs, estimator, request);
    if (!tactics.empty()) tactics.push_back(apart);
    return tactics;
  }
  const Designs chosen = designs_for_any_size(designs, estimator, request);
  if (chosen.empty()) return {};
  return {{join(chosen, " or ", std::mem_fn(&Design::name)),
           [estimator, chosen] { return std::make_unique<BestEstimate>(estimator, chosen); }}};
}

}  // namespace conrod::cuda
