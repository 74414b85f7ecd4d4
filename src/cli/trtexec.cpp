#include "base/error.h"
#include "base/file.h"
#include "base/terminal.h"
#include "base/version.h"
#include "command.h"
#include "engine/failure.h"
#include "trtexec_log.h"
#include "trtexec_steps.h"

namespace conrod::cli::trtexec {
namespace {

/// Before any slow work, since a slip here would lose that work or one of the user's files.
void check_outputs(const Request& request) {
  std::vector<std::string> read = request.plugins;
  read.insert(read.end(), {request.onnx, request.calibration_cache});
  for (const auto& [pair, sample] : request.samples) {
    for (const auto& [name, path] : sample.inputs) read.push_back(path);
    for (const auto& [name, path] : sample.expected) read.push_back(path);
  }
  // An engine may be saved over itself, to keep its new tuning.
  if (!is_same_file(request.load_engine, request.save_engine)) read.push_back(request.load_engine);
  for (const std::string& output :
       {request.save_engine, request.timing_cache, request.export_output, request.export_times,
        request.export_profile, request.export_layers}) {
    if (output.empty()) continue;
    for (const std::string& other : read) {
      CONROD_CHECK(other != output && !is_same_file(other, output),
                   "writing {} would overwrite a file that another flag names\n  name another file",
                   in_quotes(output));
    }
    check_writable(output);
    read.push_back(output);
  }
}

class Trtexec : public Command {
 public:
  void declare(Options& options) override { options.verbatim(&arguments_); }

  ExitCode run() override {
    announce("RUNNING");
    try {
      work();
    } catch (const Interrupted&) {
      announce("FAILED");
      throw;
    } catch (const std::exception& failure) {
      log('E', engine::describe_failure(failure));
      announce("FAILED");
      return kFailed;
    }
    announce("PASSED");
    return kDone;
  }

 private:
  void announce(std::string_view verdict) const {
    const std::string words =
        join(arguments_, "", [](const auto& word) { return " " + printable(word); });
    write_stdout(fmt::format("&&&& {} Conrod.trtexec [Conrod v{}] # conrod trtexec{}\n", verdict,
                             version(), words));
  }

  void work() const {
    Log listener;
    if (const auto unknown = unknown_flags(arguments_); !unknown.empty()) {
      write_stdout(help());
      fail("Unknown option: {}\n  flags are written --name or --name=value",
           join(unknown, " ", printable));
    }
    const Request request = parse_flags(arguments_);
    if (request.help) return write_stdout(help());
    listener.verbose = request.verbose;
    inform("This is Conrod {}, which takes trtexec's flags. It is not TensorRT.", version());
    check_outputs(request);

    const engine::Engine engine = obtain_engine(request);
    if (request.dump_ranges) log_ranges(engine);
    if (request.dump_layers) log_layers(engine, 'I', request.detailed_layers);
    if (request.verbose && !request.dump_layers) log_layers(engine, 'V', /*detailed=*/true);
    if (!request.export_layers.empty()) {
      write_whole(request.export_layers, trt::layers_json(engine, request.detailed_layers));
    }
    if (request.skip_inference)
      return inform("Skipped inference phase since --skipInference is added.");
    run_engine(engine, request);
  }

  std::vector<std::string> arguments_;
};

const Listing kTrtexec("trtexec", "Take the flags of TensorRT's trtexec", make<Trtexec>);

}  // namespace

void write_whole(const std::string& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace conrod::cli::trtexec
