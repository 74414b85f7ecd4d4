#include "subject.h"

#include <charconv>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/text.h"
#include "engine/backends.h"
#include "engine/engine_file.h"
#include "engine/plugin.h"
#include "tools/preprocess/preprocess.h"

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

}  // namespace

void Subject::declare(Options& options, const std::string& kinds) {
  options.file(kinds, &file_);
  options.value("--device", "D", &placement_.device, "auto (the default), cpu, cuda or cuda:N");
  options.value("--precision", "P", &precision_,
                "fp32 (the default), tf32, fp16, bf16, int8 or best");
  options.value("--shape", "NAME=4x3x224x224", &shape_arguments_,
                "A shape to tune for; other shapes still run");
  options.value("--threads", "N", &placement_.threads, "CPU threads; by default, every core");
  options.value("--preprocess", "STEPS|FILE", &preprocess_,
                "Work on pictures to put in front of the model");
  options.value("--plugin", "LIBRARY", &plugins_, "A shared library of custom operators");
  options.check([this] { finish(); });
}

void Subject::finish() {
  shapes_ = parse_shapes(shape_arguments_);
  engine::parse_device(placement_.device);
  if (precision_) engine::check_precision(*precision_);
  if (placement_.threads) engine::check_threads(*placement_.threads);
}

void Subject::load_plugins() const {
  for (const std::string& path : plugins_) engine::load_plugin(path);
}

bool Subject::is_engine() const { return engine::is_engine_file(file_); }

onnx::Model Subject::read() const {
  progress("reading the model", 0, 0);
  load_plugins();
  return tools::with_preprocessing(engine::read_model(file_), preprocess_);
}

engine::Imported Subject::import() const { return engine::import_model(read()); }

engine::Engine Subject::tune(engine::Imported imported, std::vector<engine::Shapes> shapes) const {
  engine::Choices choices = {.shapes = std::move(shapes)};
  choices.precision = precision_.value_or(choices.precision);
  return {std::move(imported), std::move(choices), placement_};
}

engine::Engine Subject::load() const {
  CONROD_CHECK(preprocess_.empty(),
               "{} is built already, so --preprocess cannot change it\n"
               "  leave it out, or give the ONNX model",
               in_quotes(file_));
  load_plugins();
  engine::Engine engine = engine::Engine::load(file_, placement_);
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
}

}  // namespace conrod::cli
