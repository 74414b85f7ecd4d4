#include "subject.h"

#include <charconv>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/settings.h"
#include "base/text.h"
#include "engine/backends.h"
#include "engine/engine_file.h"
#include "engine/pins.h"
#include "engine/plugin.h"
#include "tools/precision/guided.h"
#include "tools/preprocess/preprocess.h"
#include "tools/verify/verify.h"

namespace conrod::cli {
namespace {

std::pair<std::string, Shape> parse_named_shape(std::string_view argument) {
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
std::vector<engine::Shapes> parse_shape_sets(const std::vector<std::string>& arguments) {
  std::vector<engine::Shapes> sets;
  std::map<std::string, size_t> seen;
  for (const std::string& argument : arguments) {
    const auto [name, shape] = parse_named_shape(argument);
    const size_t set = seen[name]++;
    sets.resize(std::max(sets.size(), set + 1));
    sets[set][name] = shape;
  }
  return sets;
}

/// A name may hold '=', so only a precision after the last one counts.
engine::Pin parse_pin(const std::string& argument) {
  const size_t sign = argument.rfind('=');
  const std::string precision = sign == std::string::npos ? "" : argument.substr(sign + 1);
  if (!plan::precision_named(precision) && precision != "int8") return {argument};
  return {argument.substr(0, sign), precision};
}

}  // namespace

void Subject::declare(Options& options, const std::string& kinds) {
  options.file(kinds, &file_);
  options.value("--device", "D", &placement_.device, "auto (the default), cpu, cuda or cuda:N");
  options.value("--precision", "P", &precision_,
                "fp32 (the default), tf32, fp16, bf16, int8 or best");
  options.value("--pin", "NODE[=P]", &pin_arguments_,
                "Nodes to keep in fp32, by name; * and ? are wild");
  options.value("--samples", "DIR|FILE.npz", &samples_,
                "Real inputs, to calibrate int8 and to measure errors on");
  options.value("--tolerance", "T", &tolerance_, "The relative error to stay within, such as 0.01");
  options.value("--calibration", "METHOD", &calibration_,
                "For int8: percentile (the default), minmax or entropy");
  options.value("--shape", "NAME=4x3x224x224", &shape_arguments_,
                "A shape to tune for; other shapes still run");
  options.value("--effort", "E", &effort_,
                "How long a GPU's kernels are tuned: low, normal (the default) or high");
  options.value("--workspace", "BYTES", &workspace_,
                "The most scratch memory for a layer on a GPU, such as 64MB");
  options.value("--threads", "N", &placement_.threads, "CPU threads; by default, every core");
  options.value("--preprocess", "STEPS|FILE", &preprocess_,
                "Work on pictures to put in front of the model");
  options.value("--plugin", "LIBRARY", &plugins_, "A shared library of custom operators");
  if (kinds.find("ENGINE") != std::string::npos) {
    options.flag("--no-retune", &no_retune_, "Fail if an engine would have to tune again");
    options.flag("--no-cached-kernels", &no_cached_kernels_,
                 "Use none of the GPU code that an engine file holds");
  }
  options.check([this] { finish(); });
}

void Subject::finish() {
  shapes_ = parse_shape_sets(shape_arguments_);
  engine::parse_device(placement_.device);
  if (precision_) engine::check_precision(*precision_);
  if (placement_.threads) engine::check_threads(*placement_.threads);
  if (effort_) search_.effort = *effort_;
  if (workspace_) search_.workspace = parse_bytes("--workspace", *workspace_);
  engine::check_search(search_);
  if (tolerance_) tools::check_tolerance(*tolerance_);
  if (calibration_) tools::calibration_named(*calibration_);
  for (const std::string& argument : pin_arguments_) {
    pins_.push_back(parse_pin(argument));
    engine::check_pin(pins_.back(), precision());
  }
}

std::string Subject::precision() const {
  return precision_.value_or(tools::default_precision(steers_ && tolerance_));
}

bool Subject::calibrates() const { return precision() == "int8" || precision() == "best"; }

tools::SampleSet Subject::samples(const engine::Signature& signature,
                                  const std::vector<engine::Shapes>& tuned) const {
  return samples_ ? tools::SampleSet::read(signature, *samples_, tuned) : tools::SampleSet();
}

void Subject::load_plugins() const {
  for (const std::string& path : plugins_) engine::load_plugin(path);
}

bool Subject::is_engine() const { return engine::is_engine_file(file_); }

onnx::Model Subject::read() const {
  CONROD_CHECK(!no_retune_,
               "{} is not an engine file, so it has yet to be tuned\n"
               "  build an engine from it, or leave out --no-retune",
               in_quotes(file_));
  CONROD_CHECK(!samples_ || file_exists(*samples_),
               "there are no samples at {}\n  give a folder or an .npz that exists",
               in_quotes(samples_.value_or("")));
  progress("reading the model", 0, 0);
  load_plugins();
  return tools::with_preprocessing(engine::read_model(file_), preprocess_);
}

engine::Imported Subject::import() const { return engine::import_model(read()); }

engine::Engine Subject::tune(engine::Imported imported, std::vector<engine::Shapes> shapes) const {
  engine::Choices choices = {precision(), std::move(shapes), pins_};
  choices.search = search_;
  tools::Guidance guidance;
  if (steers_ || calibrates()) guidance.samples = samples(imported.signature, choices.shapes);
  if (steers_ || (choices.precision == "best" && samples_)) guidance.tolerance = tolerance_;
  if (calibration_) guidance.calibration = tools::calibration_named(*calibration_);
  return tools::build_engine(std::move(imported), std::move(choices), placement_, guidance);
}

engine::Engine Subject::load() const {
  const auto refuse = [&](bool given, std::string_view option) {
    CONROD_CHECK(
        !given,
        "{} is built already, so {} cannot change it\n  leave it out, or give the ONNX model",
        in_quotes(file_), option);
  };
  refuse(!preprocess_.empty(), "--preprocess");
  refuse(!pins_.empty(), "--pin");
  refuse(effort_.has_value(), "--effort");
  refuse(workspace_.has_value(), "--workspace");
  refuse(calibration_.has_value(), "--calibration");
  refuse(steers_ && samples_, "--samples");
  refuse(steers_ && tolerance_, "--tolerance");
  load_plugins();
  engine::Engine engine = engine::Engine::load(
      file_, placement_, {.retune = !no_retune_, .cached_kernels = !no_cached_kernels_});
  const std::string& built = engine.choices().precision;
  CONROD_CHECK(precision_.value_or(built) == built,
               "{} was built in {}, which --precision cannot change\n"
               "  leave it out, or give the ONNX model",
               in_quotes(file_), built);
  return engine;
}

void Subject::check_spared(const std::string& output) const {
  CONROD_CHECK(!is_same_file(file_, output),
               "the output would overwrite {}\n  name another file with -o", in_quotes(file_));
  CONROD_CHECK(!samples_ || !is_same_file(*samples_, output),
               "the output would overwrite the samples in {}\n  name another file with -o",
               in_quotes(output));
}

}  // namespace conrod::cli
