#include "tools/check/check.h"

#include "console.h"
#include "subject.h"
#include "target_option.h"

namespace conrod::cli {
namespace {

class Check : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL");
    declare_target(options, &target_, "Also list what that TensorRT is documented to refuse");
    options.flag("--json", &json_, "Print JSON");
  }

  ExitCode run() override {
    const tools::Survey survey(subject_.read());
    survey.check_shapes(subject_.shapes());
    const tools::Check found = tools::check(survey, target_);
    print(json_ ? tools::as_json(found) : tools::as_text(found));
    return found.passes() ? kDone : kFailed;
  }

 private:
  Subject subject_;
  std::optional<tools::Target> target_;
  bool json_ = false;
};

const Listing kCheck("check", "List a model's problems, and what will be slow", make<Check>);

}  // namespace
}  // namespace conrod::cli
