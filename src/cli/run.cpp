#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "console.h"
#include "engine/backends.h"
#include "inputs.h"
#include "tools/pictures/gallery.h"
#include "tools/pictures/narrator.h"
#include "tools/present.h"
#include "tools/sample_files.h"
#include "tools/text_file.h"

namespace conrod::cli {
namespace {

using engine::Shapes;
using engine::Signature;

class Run : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL|ENGINE");
    inputs_.declare(options);
    options.value("-o,--output", "OUT.npz", &output_, "Where to write the outputs");
    options.value("--labels", "FILE", &labels_, "Class names: print the top classes or detections");
    options.value("--draw", "PICTURE|FOLDER", &draw_, "Save each picture with its detections");
    options.value("--threshold", "SCORE", &threshold_,
                  "A detection's least score; by default 0.25");
    options.value("--boxes", "ORDER", &boxes_, "xyxy, yxyx or cxcywh, if the guess is wrong");
    options.value("--timeout", "SECONDS", &timeout_, "Fail if a run takes longer");
    options.check([this] { finish(); });
  }

  ExitCode run() override {
    if (output_) subject_.check_spared(*output_);
    if (labels_ || wants_detections()) {
      narrator_.emplace(labels_ ? tools::read_labels(*labels_) : tools::Labels(), detection_,
                        wants_detections());
    }
    const Job job = prepare_job(subject_, [&](const auto&... given) { return open(given...); });
    const bool many = samples_ && samples_->has_many();
    tools::OutputFile file;
    for (; sample_; sample_ = samples_ ? samples_->next() : std::nullopt) {
      progress(many ? "running " + printable(sample_->name) : "running", 0, 0);
      const Data outputs = job.engine.run(sample_->inputs, {.timeout = timeout_});
      check_interrupt();
      const std::string text = tell(job.engine.signature(), outputs);
      if (output_) file.add(job.engine.signature(), outputs, many ? sample_->name + "/" : "");
      if (output_ && !many) file.write(*output_);
      print(many ? fmt::format("{}\n{}", printable(sample_->name), text) : text);
    }
    if (output_ && many) file.write(*output_);
    return kDone;
  }

 private:
  bool wants_detections() const { return draw_ || threshold_ || boxes_; }

  void finish() {
    CONROD_CHECK(!draw_ || inputs_.given(), "--draw needs a picture\n  give one with --input");
    detection_.threshold = threshold_.value_or(detection_.threshold);
    CONROD_CHECK(detection_.threshold >= 0 && detection_.threshold <= 1,
                 "--threshold must be from 0 to 1");
    if (timeout_) engine::check_timeout(*timeout_);
    if (boxes_) detection_.order = tools::box_order_named(*boxes_);
  }

  /// Makes every check that needs no engine, and reads the first sample.
  Data open(const Signature& signature, const std::vector<Shapes>& tuned) {
    if (output_) tools::check_output_path(*output_, signature);
    if (!inputs_.given()) {
      sample_ = {.inputs = inputs_.gather(subject_, signature, tuned)};
      return sample_->inputs;
    }
    samples_ = inputs_.stream(subject_, signature, tuned);
    if (output_) check_output_against(*samples_);
    if (draw_) gallery_.emplace(*draw_, [&] { return inputs_.stream(subject_, signature, tuned); });
    sample_ = samples_->next();
    return sample_->inputs;
  }

  void check_output_against(const tools::SampleStream& samples) const {
    CONROD_CHECK(!samples.has_many() || !tools::has_extension(*output_, ".npy"),
                 "{} can hold one tensor, and a folder or a video gives more\n  write an .npz",
                 in_quotes(*output_));
    for (const std::string& path : samples.files()) {
      CONROD_CHECK(!is_same_file(path, *output_),
                   "the output would overwrite {}\n  name another file with -o", in_quotes(path));
    }
  }

  std::string tell(const Signature& signature, const Data& outputs) {
    if (!narrator_) return tools::preview(signature.outputs(), outputs);
    const tools::Account account = narrator_->tell(signature, *sample_, outputs);
    if (gallery_) gallery_->draw(*sample_, account.marks);
    return account.text;
  }

  Subject subject_;
  Inputs inputs_;
  std::optional<std::string> output_;
  std::optional<std::string> labels_;
  std::optional<std::string> draw_;
  std::optional<double> threshold_;
  std::optional<std::string> boxes_;
  std::optional<double> timeout_;
  tools::DetectionOptions detection_;

  std::optional<tools::SampleStream> samples_;
  std::optional<tools::Sample> sample_;
  std::optional<tools::Narrator> narrator_;
  std::optional<tools::Gallery> gallery_;
};

const Listing kRun("run", "Run on tensors, pictures or video from files", make<Run>);

}  // namespace
}  // namespace conrod::cli
