#include "base/error.h"
#include "console.h"
#include "inputs.h"
#include "tools/present.h"
#include "tools/trace.h"

namespace conrod::cli {
namespace {

class Bench : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL|ENGINE");
    inputs_.declare(options);
    options.value("--seconds", "S", &seconds_, "How long to measure; by default 2");
    options.flag("--profile", &profile_, "Also time each kernel");
    options.value("--trace", "OUT.json", &trace_,
                  "Write the kernels' times as a trace for Perfetto");
    options.flag("--json", &json_, "Print JSON");
    options.check([this] { CONROD_CHECK(seconds_ > 0, "--seconds must be more than 0"); });
  }

  ExitCode run() override {
    if (trace_) {
      subject_.check_spared(*trace_);
      tools::check_trace_path(*trace_);
    }
    const auto [engine, inputs] = inputs_.prepare(subject_);
    auto measured = tools::benchmark(engine, inputs, seconds_, profile_ || trace_);
    if (trace_) tools::write_trace(*trace_, engine, *measured.profile);
    if (!profile_) measured.profile.reset();
    print(json_ ? tools::as_json(engine, measured) : tools::as_text(engine, measured));
    return kDone;
  }

 private:
  Subject subject_;
  Inputs inputs_;
  double seconds_ = 2;
  std::optional<std::string> trace_;
  bool profile_ = false;
  bool json_ = false;
};

const Listing kBench("bench", "Measure latency, throughput and memory", make<Bench>);

}  // namespace
}  // namespace conrod::cli
