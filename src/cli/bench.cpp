#include "base/error.h"
#include "console.h"
#include "inputs.h"
#include "tools/present.h"

namespace conrod::cli {
namespace {

class Bench : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL|ENGINE");
    inputs_.declare(options);
    options.value("--seconds", "S", &seconds_, "How long to measure; by default 2");
    options.flag("--profile", &profile_, "Also time each kernel");
    options.flag("--json", &json_, "Print JSON");
    options.check([this] { CONROD_CHECK(seconds_ > 0, "--seconds must be more than 0"); });
  }

  ExitCode run() override {
    const auto [engine, inputs] = inputs_.prepare(subject_);
    const auto measured = tools::benchmark(engine, inputs, seconds_, profile_);
    print(json_ ? tools::as_json(engine, measured) : tools::as_text(engine, measured));
    return kDone;
  }

 private:
  Subject subject_;
  Inputs inputs_;
  double seconds_ = 2;
  bool profile_ = false;
  bool json_ = false;
};

const Listing kListing("bench", "Measure latency, throughput and memory", make<Bench>);

}  // namespace
}  // namespace conrod::cli
