#include "tools/verify/verify.h"

#include "base/error.h"
#include "console.h"
#include "inputs.h"
#include "tools/preprocess/pipeline_input.h"
#include "tools/verify/expected.h"
#include "tools/verify/made_up.h"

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
    options.value("--pipeline-input", "[NAME=]FILE", &pipeline_input_,
                  "The tensor that another pipeline made of --input, to explain how it differs");
    options.flag("--nodes", &nodes_, "Also list the error after every node");
    options.flag("--json", &json_, "Print JSON");
    options.check([this] {
      CONROD_CHECK(expected_.empty() || !against_,
                   "--expect and --against were both given\n  compare with one at a time");
      CONROD_CHECK(!pipeline_input_ || inputs_.given(),
                   "--pipeline-input needs the input to compare with\n  give it with --input");
      CONROD_CHECK(!pipeline_input_ || (expected_.empty() && !against_ && !nodes_ && !json_),
                   "--pipeline-input compares inputs alone\n  leave out --expect, --against, "
                   "--nodes and --json");
    });
  }

  ExitCode run() override {
    CONROD_CHECK(!inputs_.given() || !subject_.has_samples() ||
                     (subject_.calibrates() && !subject_.is_engine() && !pipeline_input_),
                 "beside --input, --samples only calibrates int8, and nothing is calibrated here\n"
                 "  leave one of them out");
    if (pipeline_input_) return explain_pipeline_input();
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
  ExitCode explain_pipeline_input() const {
    const engine::Signature signature =
        subject_.is_engine() ? subject_.load().signature() : subject_.import().signature;
    const tools::InputDifference difference = tools::explain_pipeline_input(
        signature, inputs_.stream(subject_, signature, {}), *pipeline_input_);
    print(difference.text);
    return difference.agrees ? kDone : kFailed;
  }

  std::pair<engine::Engine, tools::SampleSet> prepare() const {
    if (inputs_.given()) {
      std::optional<tools::SampleStream> stream;
      Job job = prepare_job(subject_, [&](const engine::Signature& signature,
                                          const std::vector<engine::Shapes>& tuned) {
        stream = inputs_.stream(subject_, signature, tuned);
        return stream->next().value().inputs;
      });
      if (!stream->has_many())
        return {std::move(job.engine), tools::SampleSet::of(std::move(job.inputs))};
      const auto open = [this, signature = job.engine.signature(),
                         tuned = job.engine.choices().shapes] {
        return inputs_.stream(subject_, signature, tuned);
      };
      return {std::move(job.engine), tools::SampleSet::streamed(open)};
    }
    if (!subject_.has_samples()) {
      Job job = inputs_.prepare(subject_);
      Data inputs = tools::with_varied_integers(job.engine, job.inputs);
      return {std::move(job.engine), tools::SampleSet::of(std::move(inputs))};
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
  std::optional<std::string> pipeline_input_;
  bool nodes_ = false;
  bool json_ = false;
};

const Listing kVerify("verify", "Compare with the model as written, and find where it goes wrong",
                      make<Verify>);

}  // namespace
}  // namespace conrod::cli
