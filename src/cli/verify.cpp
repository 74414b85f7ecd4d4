#include "tools/verify/verify.h"

#include "base/error.h"
#include "console.h"
#include "inputs.h"
#include "tools/verify/expected.h"

namespace conrod::cli {
namespace {

class Verify : public Command {
 public:
  void declare(Options& options) override {
    subject_.leave_samples_to_command();
    subject_.declare(options, "MODEL|ENGINE");
    inputs_.declare(options);
    options.value("--expect", "NAME=FILE", &expected_,
                  "Outputs that the training framework gave for --input, to compare with");
    options.value("--against", "OTHER.onnx", &against_, "Another model, to compare with");
    options.flag("--nodes", &nodes_, "Also list the error after every node");
    options.flag("--json", &json_, "Print JSON");
    options.check([this] {
      CONROD_CHECK(expected_.empty() || !against_,
                   "--expect and --against were both given\n  compare with one at a time");
    });
  }

  ExitCode run() override {
    tools::VerifyOptions options = {.tolerance = subject_.tolerance(), .node_errors = nodes_};
    const auto [engine, samples] = prepare();
    if (against_) options.against = engine::read_model(*against_);
    if (!expected_.empty()) {
      CONROD_CHECK(inputs_.given() || subject_.has_samples() || engine.signature().inputs().empty(),
                   "--expect needs the inputs that gave those outputs\n  give them with --input");
      options.expected = tools::read_expected(engine.signature(), expected_);
    }
    const tools::Verification verification = tools::verify(engine, samples, options);
    print(json_ ? as_json(verification) : as_text(verification));
    return verification.ok ? kDone : kFailed;
  }

 private:
  std::pair<engine::Engine, tools::SampleSet> prepare() const {
    if (inputs_.given() || !subject_.has_samples()) {
      Job job = inputs_.prepare(subject_);
      return {std::move(job.engine), tools::SampleSet::of(std::move(job.inputs))};
    }
    engine::Engine engine = subject_.is_engine()
                                ? subject_.load()
                                : subject_.tune(subject_.import(), subject_.shapes());
    tools::SampleSet samples = subject_.samples(engine.signature(), engine.choices().shapes);
    return {std::move(engine), std::move(samples)};
  }

  Subject subject_;
  Inputs inputs_;
  std::vector<std::string> expected_;
  std::optional<std::string> against_;
  bool nodes_ = false;
  bool json_ = false;
};

const Listing kListing("verify", "Compare with the model as written, and find where it goes wrong",
                       make<Verify>);

}  // namespace
}  // namespace conrod::cli
