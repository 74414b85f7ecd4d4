#include "base/report.h"
#include "console.h"
#include "inputs.h"
#include "tools/present.h"
#include "tools/sample_files.h"

namespace conrod::cli {
namespace {

class Run : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL|ENGINE");
    inputs_.declare(options);
    options.value("-o,--output", "OUT.npz", &output_, "Where to write the outputs");
  }

  ExitCode run() override {
    if (output_) subject_.check_spared(*output_);
    const auto [engine, inputs] = inputs_.prepare(subject_, output_);
    progress("running", 0, 0);
    const Data outputs = engine.run(inputs);
    check_interrupt();
    if (output_) tools::write_outputs(*output_, engine.signature(), outputs);
    print(tools::preview(engine.signature().outputs(), outputs));
    return kDone;
  }

 private:
  Subject subject_;
  Inputs inputs_;
  std::optional<std::string> output_;
};

const Listing kListing("run", "Run once, on inputs from files", make<Run>);

}  // namespace
}  // namespace conrod::cli
