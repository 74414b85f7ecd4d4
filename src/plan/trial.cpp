#include "plan/trial.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/report.h"
#include "base/unavailable.h"

namespace conrod::plan {
namespace {

/// Far above what another order of sums gives, and far below what a wrong kernel does.
double tolerance(const Group& group, Precision precision) {
  const auto stores = [&](DType dtype) {
    const auto is = [&](const Operand& operand) { return operand.dtype == dtype; };
    return std::ranges::any_of(group.inputs, is) || is(group.output());
  };
  if (precision == Precision::Bf16 || stores(DType::BFloat16)) return 2e-2;
  // Rounded factors send some results to the next level, which is a far larger change than theirs.
  if (precision != Precision::Fp32 && quantises_float_sums(group)) return 2e-2;
  // A result near the middle between two levels may take either.
  const bool coarse = stores(DType::Float16) || size_of(group.output().dtype) == 1;
  return precision == Precision::Fp32 && !coarse ? 5e-5 : 3e-3;
}

/// Device memory for one operand.
struct Specimen {
  Tensor memory;
  int64_t first = 0;

  Specimen(const Operand& operand, Queue& queue) {
    int64_t extent = 1;
    for (int axis = 0; axis < operand.rank(); ++axis) {
      const int64_t reach = (operand.shape[axis].value() - 1) * operand.strides[axis].value();
      extent += std::abs(reach);
      first -= std::min<int64_t>(reach, 0);
    }
    memory = queue.allocate(operand.dtype, {extent});
  }

  void* address() const { return memory.data<char>() + first * size_of(memory.dtype()); }
};

class Trial {
 public:
  Trial(const Group& group, Queue& queue) : queue_(queue) {
    for (const Operand& operand : group.inputs) {
      const Tensor& memory = inputs_.emplace_back(operand, queue).memory;
      if (const auto& constant = operand.constant) {
        queue.copy({memory.dtype(), memory.shape(), constant->data(), constant->owner()}, memory);
      } else {
        queue.fill_randomly(memory, inputs_.size());
      }
    }
    for (const Operand& operand : group.outputs) {
      expected_.emplace_back(operand, queue);
      actual_.emplace_back(operand, queue);
    }
  }

  /// Runs the kernel that the others are held against, and gives its time.
  double set_standard(const Kernel& kernel) { return run(kernel, expected_); }
  double time(const Kernel& kernel) { return run(kernel, actual_); }

  /// Of the last kernel that was timed.
  double error() {
    double sum = 0;
    for (size_t i = 0; i < actual_.size(); ++i) {
      sum += queue_.relative_error(actual_[i].memory, expected_[i].memory);
    }
    return sum;
  }

 private:
  double run(const Kernel& kernel, const std::vector<Specimen>& outputs) {
    const std::unique_ptr<Launch> launch = kernel.bind({}, queue_);
    const Tensor workspace = queue_.allocate(DType::UInt8, {launch->workspace_bytes()});
    Call call{launch.get(), {.workspace = workspace.data()}};
    for (const Specimen& input : inputs_) call.arguments.inputs.push_back(input.address());
    for (const Specimen& output : outputs) {
      // Noise shows an element that is not written, and one that is but should not be.
      queue_.fill_randomly(output.memory, 0);
      call.arguments.outputs.push_back(output.address());
    }
    return queue_.time(call);
  }

  Queue& queue_;
  std::vector<Specimen> inputs_;
  std::vector<Specimen> expected_;
  std::vector<Specimen> actual_;
};

}  // namespace

bool is_timeable(const Group& group) {
  const auto fixed = [](const Operand& operand) {
    return ir::is_static(operand.shape) && ir::is_static(operand.strides) &&
           ir::product(operand.shape) != 0;
  };
  bool sized =
      std::ranges::all_of(group.inputs, fixed) && std::ranges::all_of(group.outputs, fixed);
  if (group.anchor)
    group.anchor->for_each_dim([&](const ir::Dim& dim) { sized &= dim.is_constant(); });
  return sized;
}

std::vector<std::string> rank_candidates(const Group& group,
                                         const std::vector<Candidate>& candidates, Backend& backend,
                                         Queue& queue) {
  const Candidate& plain = candidates.back();
  trace("timing " + signature(group));
  queue.start(std::nullopt);
  std::vector<std::pair<double, std::string>> times;
  {
    Trial trial(group, queue);
    times.emplace_back(trial.set_standard(*plain.kernel), plain.name);
    for (const Candidate& candidate : candidates) {
      if (candidate.kernel == nullptr || &candidate == &plain) continue;
      check_interrupt();
      try {
        const double seconds = trial.time(*candidate.kernel);
        const double error = trial.error();
        if (error <= tolerance(group, backend.precision())) {
          times.emplace_back(seconds, candidate.name);
        } else {
          note(fmt::format("the tactic '{}' is not used for {}, as its results are off by {:.2g}",
                           candidate.name, summary(group), error));
        }
      } catch (const Unavailable&) {
        throw;
      } catch (const Error& error) {
        trace(fmt::format("  {} does not apply: {}", candidate.name, error.what()));
        queue.wait();  // A device that has failed for good must not decide a ranking.
      }
    }
  }
  queue.finish({});
  std::ranges::sort(times);
  std::vector<std::string> ranking;
  for (const auto& [seconds, name] : times) {
    trace(fmt::format("  {:9.2f} us  {}", seconds * 1e6, name));
    ranking.push_back(name);
  }
  return ranking;
}

}  // namespace conrod::plan
