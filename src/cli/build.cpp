#include "base/file.h"
#include "base/report.h"
#include "base/system.h"
#include "base/text.h"
#include "console.h"
#include "subject.h"
#include "tools/precision/guided.h"
#include "tools/preprocess/preprocess.h"

namespace conrod::cli {
namespace {

std::string default_engine_path(const std::string& model) {
  const size_t dot = model.rfind('.');
  const bool has_extension = dot != std::string::npos && dot > model.rfind('/') + 1;
  return (has_extension ? model.substr(0, dot) : model) + ".conrod";
}

class Build : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL");
    options.value("-o,--output", "ENGINE", &output_, "By default, the model's name with .conrod");
  }

  ExitCode run() override {
    const double start = now();
    const std::string output = output_.value_or(default_engine_path(subject_.file()));
    engine::Imported imported = subject_.import();
    subject_.check_spared(output);
    check_writable(output);
    const engine::Engine engine = subject_.tune(std::move(imported), subject_.shapes());
    progress("writing the engine", 0, 0);
    engine.save(output);
    const plan::Backend& backend = engine.backend();
    print(fmt::format("{}: built in {:.1f} s, for {} on {} ({})\n", printable(output),
                      now() - start, engine.precision(), backend.device(), backend.description()));
    for (const engine::Port& input : engine.signature().inputs()) {
      if (const auto recipe = tools::recipe_of(engine.signature(), input))
        print(fmt::format("input {} is preprocessed: {}\n", in_quotes(input.name), *recipe));
    }
    if (const std::string account = tools::account_of(engine); !account.empty())
      print(account + "\n");
    return kDone;
  }

 private:
  Subject subject_;
  std::optional<std::string> output_;
};

const Listing kBuild("build", "Tune a model, and write its engine file", make<Build>);

}  // namespace
}  // namespace conrod::cli
