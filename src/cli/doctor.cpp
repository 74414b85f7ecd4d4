#include "tools/doctor/doctor.h"

#include "command.h"
#include "console.h"

namespace conrod::cli {
namespace {

/// It succeeds whatever is missing, since models run on the CPU with none of it.
class Doctor : public Command {
 public:
  void declare(Options& /*options*/) override {}

  ExitCode run() override {
    print(tools::as_text(tools::examine_machine()));
    return kDone;
  }
};

const Listing kDoctor("doctor", "Show what was found on this machine, and what is missing",
                      make<Doctor>);

}  // namespace
}  // namespace conrod::cli
