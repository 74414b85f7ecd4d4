#include "commands.h"

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/system.h"
#include "console.h"
#include "engine/engine.h"
#include "engine/engine_file.h"
#include "tools/present.h"
#include "tools/sample_files.h"
#include "tools/seeded.h"

namespace conrod::cli {
namespace {

using engine::Engine;
using engine::Shapes;
using engine::Signature;

engine::Imported import_model(const Request& request) {
  progress("reading the model", 0, 0);
  return engine::import_model(engine::read_model(request.file));
}

Engine tune(const Request& request, engine::Imported imported, std::vector<Shapes> shapes) {
  engine::Choices choices = {.shapes = std::move(shapes)};
  choices.precision = request.precision.value_or(choices.precision);
  return {std::move(imported), std::move(choices), request.placement};
}

Engine load(const Request& request) {
  Engine engine = Engine::load(request.file, request.placement);
  const std::string& built = engine.choices().precision;
  CONROD_CHECK(request.precision.value_or(built) == built,
               "{} was built in {}, which --precision cannot change\n"
               "  leave it out, or give the ONNX model",
               in_quotes(request.file), built);
  return engine;
}

std::string default_engine_path(const std::string& model) {
  const size_t dot = model.rfind('.');
  const bool has_extension = dot != std::string::npos && dot > model.rfind('/') + 1;
  return (has_extension ? model.substr(0, dot) : model) + ".conrod";
}

void check_spared(const std::string& source, const std::string& output) {
  CONROD_CHECK(!is_same_file(source, output),
               "the output would overwrite {}\n  name another file with -o", in_quotes(source));
}

Data gather_inputs(const Request& request, const Signature& signature,
                   const std::vector<Shapes>& tuned) {
  if (request.output) tools::check_output_path(*request.output, signature);
  const Shapes asked = request.shapes.empty() ? Shapes() : request.shapes.front();
  const Shapes usual = tuned.empty() ? Shapes() : tuned.front();
  signature.bind(asked);
  if (!request.inputs.empty() || signature.inputs().empty()) {
    return tools::read_inputs(signature, request.inputs, asked, usual);
  }
  Data inputs = tools::seeded_inputs(signature, asked.empty() ? usual : asked);
  note("no --input was given, so these are made up: " +
       tools::list_types(signature.inputs(), inputs));
  return inputs;
}

Shapes shapes_of(const Signature& signature, const Data& inputs) {
  Shapes shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&inputs[i])) {
      shapes[signature.inputs()[i].name] = tensor->shape();
    }
  }
  return shapes;
}

struct Job {
  Engine engine;
  Data inputs;
};

/// A model's inputs are read before it is tuned, so that a slip shows at once and so that it is
/// tuned for them.
Job prepare(const Request& request) {
  if (engine::is_engine_file(request.file)) {
    Engine engine = load(request);
    Data inputs = gather_inputs(request, engine.signature(), engine.choices().shapes);
    return {std::move(engine), std::move(inputs)};
  }
  engine::Imported imported = import_model(request);
  Data inputs = gather_inputs(request, imported.signature, {});
  std::vector<Shapes> shapes = request.shapes;
  if (shapes.empty()) shapes.push_back(shapes_of(imported.signature, inputs));
  return {tune(request, std::move(imported), std::move(shapes)), std::move(inputs)};
}

template <class... Subject>
void present(const Request& request, const Subject&... subject) {
  print(request.json ? tools::as_json(subject...) : tools::as_text(subject...));
}

/// A model that does not import is described too, since that is when people most want to look.
void inspect_model(const Request& request) {
  const onnx::Model model = engine::read_model(request.file);
  std::optional<Signature> signature;
  try {
    signature = engine::import_model(model).signature;
  } catch (const Error&) {
    present(request, tools::outline(model, nullptr));
    throw;
  }
  for (const Shapes& shapes : request.shapes) signature->bind(shapes);
  present(request, tools::outline(model, &*signature));
}

}  // namespace

void build(const Request& request) {
  const double start = now();
  const std::string output = request.output.value_or(default_engine_path(request.file));
  engine::Imported imported = import_model(request);
  check_spared(request.file, output);
  check_writable(output);
  const Engine engine = tune(request, std::move(imported), request.shapes);
  progress("writing the engine", 0, 0);
  engine.save(output);
  const plan::Backend& backend = engine.backend();
  print(fmt::format("{}: built in {:.1f} s, for {} on {} ({})\n", printable(output), now() - start,
                    backend.precision(), backend.device(), backend.description()));
}

void run(const Request& request) {
  if (request.output) check_spared(request.file, *request.output);
  const auto [engine, inputs] = prepare(request);
  progress("running", 0, 0);
  const Data outputs = engine.run(inputs);
  check_interrupt();
  if (request.output) tools::write_outputs(*request.output, engine.signature(), outputs);
  print(tools::preview(engine.signature().outputs(), outputs));
}

void bench(const Request& request) {
  const auto [engine, inputs] = prepare(request);
  present(request, engine, tools::benchmark(engine, inputs, request.seconds, request.profile));
}

void inspect(const Request& request) {
  if (engine::is_engine_file(request.file)) {
    present(request, load(request));
  } else {
    inspect_model(request);
  }
}

}  // namespace conrod::cli
