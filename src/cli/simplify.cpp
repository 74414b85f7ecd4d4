#include "tools/rewrite/simplify.h"

#include "base/error.h"
#include "console.h"
#include "inputs.h"
#include "target_option.h"

namespace conrod::cli {
namespace {

class Simplify : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL");
    inputs_.declare(options);
    options.value("-o,--output", "OUT.onnx", &output_, "The file to write");
    declare_target(options, &how_.target,
                   "Also rewrite what that release lacks, and list what remains");
    options.flag("--bench", &bench_, "Also time both models");
    options.check(
        [this] { CONROD_CHECK(!output_.empty(), "no output is named\n  add -o OUT.onnx"); });
  }

  ExitCode run() override {
    const onnx::Model model = subject_.read();
    tools::check_destination(output_, subject_.file(), tools::weight_files(model));
    how_.shapes = subject_.shapes();
    how_.placement = subject_.placement();
    if (inputs_.given()) {
      how_.inputs = [this](const engine::Signature& signature) {
        return inputs_.gather(subject_, signature, {});
      };
    }
    if (bench_) {
      how_.tune_for_timing = [this](engine::Imported imported, const engine::Shapes& shapes) {
        return subject_.tune(std::move(imported), {shapes});
      };
    }
    const tools::Rewritten result = tools::simplify(model, how_);
    print(tools::as_text(result) + tools::write(result, output_));
    return kDone;
  }

 private:
  Subject subject_;
  Inputs inputs_;
  std::string output_;
  bool bench_ = false;
  tools::Simplification how_;
};

const Listing kSimplify("simplify", "Write a model that does the same with fewer nodes",
                        make<Simplify>);

}  // namespace
}  // namespace conrod::cli
