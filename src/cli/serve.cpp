#include "base/process.h"
#include "command.h"
#include "tools/serving/python.h"

namespace conrod::cli {
namespace {

/// Ray is a Python library, so the package reads the arguments and does the work.
class Serve : public Command {
 public:
  void declare(Options& options) override { options.verbatim(&arguments_); }

  ExitCode run() override {
    std::vector<std::string> line = tools::python_command(tools::find_python(), "ray._command");
    line.insert(line.end(), arguments_.begin(), arguments_.end());
    hand_over_to(line);
  }

 private:
  std::vector<std::string> arguments_;
};

const Listing kServe("serve", "Serve engines over HTTP, to Triton's and KServe's clients",
                     make<Serve>);

}  // namespace
}  // namespace conrod::cli
