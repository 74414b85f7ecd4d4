#include "tools/report/report.h"

#include "base/error.h"
#include "console.h"
#include "inputs.h"
#include "target_option.h"

namespace conrod::cli {
namespace {

class Report : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL|ENGINE");
    inputs_.declare(options);
    options.value("-o,--output", "OUT.html", &report_.path, "The page to write");
    declare_target(options, &report_.target, "Also list what that TensorRT would refuse");
    options.value("--seconds", "S", &report_.seconds, "How long to time runs; by default 1");
    options.check([this] {
      CONROD_CHECK(!report_.path.empty(), "name the page to write with -o, as in -o report.html");
      CONROD_CHECK(report_.seconds > 0, "--seconds must be more than 0");
    });
  }

  ExitCode run() override {
    report_.subject = subject_.file();
    report_.inputs_are_made_up = !inputs_.given();
    subject_.check_spared(report_.path);
    report_.check();
    if (const std::optional<Job> job = prepare()) {
      tools::write_report(job->engine, job->inputs, report_);
    }
    return kDone;
  }

 private:
  /// Nothing for a model that does not build, whose report has then been written.
  std::optional<Job> prepare() const {
    try {
      return inputs_.prepare(subject_);
    } catch (const Error&) {
      if (subject_.is_engine() ||
          !tools::write_report_if_faulty(tools::Survey(subject_.read()), report_)) {
        throw;
      }
      return std::nullopt;
    }
  }

  Subject subject_;
  Inputs inputs_;
  tools::ReportOptions report_;
};

const Listing kReport("report", "Write a page with the graph, the kernels and the findings",
                      make<Report>);

}  // namespace
}  // namespace conrod::cli
