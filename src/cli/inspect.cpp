#include "base/error.h"
#include "console.h"
#include "subject.h"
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
    const onnx::Model model = subject_.read();
    std::optional<engine::Signature> signature;
    try {
      signature = engine::import_model(model).signature;
    } catch (const Error&) {
      present(tools::outline(model, nullptr));
      throw;
    }
    for (const engine::Shapes& shapes : subject_.shapes()) signature->bind(shapes);
    present(tools::outline(model, &*signature));
  }

  Subject subject_;
  bool json_ = false;
};

const Listing kListing("inspect", "Describe a model, or an engine and its plan", make<Inspect>);

}  // namespace
}  // namespace conrod::cli
