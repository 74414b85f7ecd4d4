#include "console.h"
#include "subject.h"
#include "tools/listing.h"
#include "tools/present.h"

namespace conrod::cli {
namespace {

class Inspect : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL|ENGINE");
    options.flag("--json", &json_, "Print JSON");
  }

  ExitCode run() override {
    if (subject_.is_engine()) {
      present(subject_.load());
    } else {
      inspect_model();
    }
    return kDone;
  }

 private:
  template <class T>
  void present(const T& subject) const {
    print(json_ ? tools::as_json(subject) : tools::as_text(subject));
  }

  /// A model that does not import is described too, since that is when people most want to look.
  void inspect_model() const {
    const tools::Survey survey(subject_.read());
    survey.check_shapes(subject_.shapes());
    present(survey);
    if (!survey.analysis().builds()) engine::import_model(survey.model());  // fails, and says why
  }

  Subject subject_;
  bool json_ = false;
};

const Listing kInspect("inspect", "Print a model's graph, or an engine's plan", make<Inspect>);

}  // namespace
}  // namespace conrod::cli
