#include "plan/run_limit.h"

#include "base/error.h"
#include "base/report.h"
#include "base/system.h"

namespace conrod::plan {
namespace {

class RunLimit final : public Listener {
 public:
  explicit RunLimit(const RunOptions& options) : options_(options) {}

  void note(const std::string& message) override {
    outer() != nullptr ? outer()->note(message) : Listener::note(message);
  }

  void progress(std::string_view stage, int64_t done, int64_t total) override {
    if (outer() != nullptr) outer()->progress(stage, done, total);
  }

  bool wants_to_stop() override {
    if (outer() != nullptr && outer()->wants_to_stop()) return true;
    timed_out_ = options_.timeout && now() - start_ > *options_.timeout;
    cancelled_ = options_.cancelled && options_.cancelled();
    return timed_out_ || cancelled_;
  }

  /// Returns if the work was stopped by someone else.
  void fail_if_reached() const {
    CONROD_CHECK(!cancelled_, "the run was cancelled");
    CONROD_CHECK(!timed_out_,
                 "the run was stopped at its time limit of {:g} s\n"
                 "  allow it more time, or look for a Loop that does not end",
                 *options_.timeout);
  }

 private:
  const RunOptions& options_;
  double start_ = now();
  bool timed_out_ = false;
  bool cancelled_ = false;
};

}  // namespace

void within_limits(const RunOptions& options, FunctionRef<void()> work) {
  if (!options.timeout && !options.cancelled) return work();
  RunLimit limit(options);
  try {
    check_interrupt();
    work();
  } catch (const Interrupted&) {
    limit.fail_if_reached();
    throw;
  }
}

}  // namespace conrod::plan
