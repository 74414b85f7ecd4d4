#include "arguments.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/version.h"
#include "commands.h"
#include "engine/backends.h"

namespace conrod::cli {
namespace {

std::pair<std::string, Shape> parse_shape(std::string_view argument) {
  const auto require = [&](bool holds) {
    CONROD_CHECK(holds, "{} is not a shape\n  give an input's name and sizes, as in x=4x3x224x224",
                 in_quotes(argument));
  };
  const size_t sign = argument.rfind('=');
  require(sign != std::string_view::npos && sign > 0);
  Shape shape;
  for (const char* at = argument.begin() + sign + 1; at != argument.end();) {
    if (!shape.empty()) require(std::string_view("xX,").find(*at++) != std::string_view::npos);
    const auto [stop, error] = std::from_chars(at, argument.end(), shape.emplace_back());
    require(error == std::errc() && shape.back() >= 0);
    at = stop;
  }
  return {std::string(argument.substr(0, sign)), shape};
}

/// The second shape of each name goes into a second set, and so on.
std::vector<engine::Shapes> parse_shapes(const std::vector<std::string>& arguments) {
  std::vector<engine::Shapes> sets;
  std::map<std::string, size_t> seen;
  for (const std::string& argument : arguments) {
    const auto [name, shape] = parse_shape(argument);
    const size_t set = seen[name]++;
    sets.resize(std::max(sets.size(), set + 1));
    sets[set][name] = shape;
  }
  return sets;
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", fmt::format("conrod {}", version()));
    app_.require_subcommand(0, 1);

    CLI::App& builder = add("build", "Tune a model, and write its engine file", "MODEL", build);
    builder.add_option("-o,--output", request_.output, "By default, the model's name with .conrod")
        ->type_name("ENGINE");

    CLI::App& runner = add("run", "Run once, on inputs from files", "MODEL|ENGINE", run);
    add_inputs(runner);
    runner.add_option("-o,--output", request_.output, "Where to write the outputs")
        ->type_name("OUT.npz");

    CLI::App& timer = add("bench", "Measure latency, throughput and memory", "MODEL|ENGINE", bench);
    add_inputs(timer);
    timer.add_option("--seconds", request_.seconds, "How long to measure; by default 2")
        ->type_name("S");
    timer.add_flag("--profile", request_.profile, "Also time each kernel");
    add_json(timer);

    add_json(
        add("inspect", "Describe a model, or an engine and its plan", "MODEL|ENGINE", inspect));
  }

  std::variant<Request, ExitCode> parse(int count, const char* const* arguments) {
    try {
      app_.parse(count, arguments);
      if (request_.command == nullptr) {
        write_stderr(app_.help());
        return kWrongUsage;
      }
      finish();
      return request_;
    } catch (const CLI::Success& answer) {
      app_.exit(answer);
      return kDone;
    } catch (const CLI::ParseError& error) {
      const auto chosen = app_.get_subcommands();
      write_stderr(fmt::format("error: {}\n  see conrod {}--help\n", printable(error.what()),
                               chosen.empty() ? "" : chosen.front()->get_name() + " "));
    } catch (const Error& error) {
      write_stderr(fmt::format("error: {}\n", error.what()));
    }
    return kWrongUsage;
  }

 private:
  /// A command, with the options that all of them take.
  CLI::App& add(const char* name, const char* summary, const char* file,
                void (*command)(const Request&)) {
    CLI::App& app = *app_.add_subcommand(name, summary);
    app.callback([this, command] { request_.command = command; });
    app.add_option(file, request_.file)->required()->type_name("FILE");
    app.add_option("--device", request_.placement.device, "auto (the default), cpu, cuda or cuda:N")
        ->type_name("D");
    app.add_option("--precision", request_.precision,
                   "fp32 (the default), tf32, fp16, bf16, int8 or best")
        ->type_name("P");
    app.add_option("--shape", shapes_, "A shape to tune for; other shapes still run")
        ->type_name("NAME=4x3x224x224")
        ->allow_extra_args(false);
    app.add_option("--threads", request_.placement.threads, "CPU threads; by default, every core")
        ->type_name("N");
    return app;
  }

  void add_inputs(CLI::App& app) {
    app.add_option("--input", request_.inputs,
                   "A .npy, .npz, ONNX .pb or raw .bin file; with none, inputs are made up")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false);
  }

  void add_json(CLI::App& app) { app.add_flag("--json", request_.json, "Print JSON"); }

  void finish() {
    request_.shapes = parse_shapes(shapes_);
    engine::parse_device(request_.placement.device);
    if (request_.precision) engine::check_precision(*request_.precision);
    if (request_.placement.threads) engine::check_threads(*request_.placement.threads);
    CONROD_CHECK(request_.seconds > 0, "--seconds must be more than 0");
  }

  CLI::App app_{"Turns an ONNX model into a tuned engine, and runs it on an NVIDIA GPU or a CPU.",
                "conrod"};
  Request request_;
  std::vector<std::string> shapes_;
};

}  // namespace

std::variant<Request, ExitCode> parse_arguments(int count, const char* const* arguments) {
  return Parser().parse(count, arguments);
}

}  // namespace conrod::cli
