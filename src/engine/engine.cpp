#include "engine/engine.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/text.h"
#include "base/version.h"
#include "engine/backends.h"
#include "engine/engine_file.h"
#include "onnx/reader.h"
#include "passes/optimise.h"

namespace conrod::engine {
namespace {

/// The bindings that get a plan of their own.
struct Tuning {
  std::vector<ir::Binding> asked;
  /// Those that the user gave only in part, or not at all. The model may not work at these.
  std::vector<ir::Binding> guessed;
};

Tuning choose_tuning(const Signature& signature, const std::vector<Shapes>& wanted) {
  Tuning tuning;
  for (const Shapes& shapes : wanted.empty() ? std::vector<Shapes>(1) : wanted) {
    const ir::Binding binding = signature.guess(shapes);
    if (const auto open = signature.unbound(binding); !open.empty()) {
      if (shapes.empty()) continue;
      note(fmt::format("the shapes leave {} open, so no plan is tuned for them",
                       join(open, ", ", in_quotes)));
    } else if (!binding.empty()) {
      auto& list = binding == signature.bind(shapes) ? tuning.asked : tuning.guessed;
      if (std::ranges::find(list, binding) == list.end()) list.push_back(binding);
    }
  }
  return tuning;
}

std::unique_ptr<plan::Executable> make_executable(const std::shared_ptr<plan::Backend>& backend,
                                                  ir::Graph graph, std::vector<ir::Binding> tuned) {
  const auto prepare = [backend](ir::Graph& fresh) {
    passes::optimise(fresh);
    passes::decompose(fresh, [&](const ir::Node& node) { return backend->runs(node); });
  };
  return std::make_unique<plan::Executable>(backend, std::move(graph), std::move(tuned), prepare);
}

std::span<const Tensor> tensors_of(const Datum& datum) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return {tensor, 1};
  if (const auto* sequence = std::get_if<Sequence>(&datum)) return *sequence;
  return {};
}

bool overlap(const Tensor& a, const Tensor& b) {
  const auto a_start = reinterpret_cast<uintptr_t>(a.data());
  const auto b_start = reinterpret_cast<uintptr_t>(b.data());
  return std::max(a_start, b_start) < std::min(a_start + a.byte_size(), b_start + b.byte_size());
}

}  // namespace

Engine::Engine(Imported imported, Choices choices, const Placement& placement,
               Cache::Entries answers)
    : files_(imported.model->files),
      choices_(std::move(choices)),
      signature_(std::move(imported.signature)) {
  const Tuning tuning = choose_tuning(signature_, choices_.shapes);
  const auto backend =
      choose_backend(*imported.model, choices_.precision, placement, std::move(answers));
  imported.model.reset();
  std::vector<ir::Binding> all = tuning.asked;
  all.insert(all.end(), tuning.guessed.begin(), tuning.guessed.end());
  try {
    executable_ = make_executable(backend, std::move(imported.graph), all);
  } catch (const Error& error) {
    if (tuning.guessed.empty()) throw;
    trace(fmt::format("planning again without guessed shapes: {}", error.what()));
    executable_ = make_executable(backend, import_model(model()).graph, tuning.asked);
  }
  release_pages(files_.model);
  for (const auto& [location, weights] : files_.weights) release_pages(weights);
}

onnx::Model Engine::model() const { return onnx::parse_model(files_, "the engine's model"); }

Engine Engine::load(const std::string& path, const Placement& placement) {
  EngineFile file = read_engine_file(path);
  Engine engine(import_model(onnx::parse_model(std::move(file.model), path)),
                std::move(file.choices), placement, std::move(file.cache));
  if (engine.backend().cache().fresh_count() > 0) {
    note(
        fmt::format("{} was tuned again, for {} under Conrod {}\n"
                    "  its tuning was for {} under Conrod {}, or for other libraries or settings",
                    in_quotes(path), engine.backend().description(), version(),
                    printable(file.tuned_on), printable(file.tuned_by)));
  }
  return engine;
}

void Engine::save(const std::string& path) const {
  write_engine_file(path, {.model = files_,
                           .choices = choices_,
                           .tuned_by = std::string(version()),
                           .tuned_on = backend().description(),
                           .cache = backend().cache().kept()});
}

Data Engine::run(const Data& inputs, const plan::RunOptions& options) const {
  signature_.check(inputs);
  check_devices(inputs, options);
  check_destinations(options);
  return executable_->run(inputs, options);
}

void Engine::check_devices(const Data& inputs, const plan::RunOptions& options) const {
  const Device device = backend().device();
  CONROD_CHECK(!options.stream || !device.is_cpu(),
               "a stream was given, but the engine runs on the CPU\n"
               "  leave the stream out, or put the engine on a GPU");
  const auto check = [&](const Tensor& tensor, std::string_view role, const Port& port) {
    CONROD_CHECK(tensor.device().is_cpu() || tensor.device() == device,
                 "{} {} is on {}, but the engine runs on {}\n  move one of them", role,
                 in_quotes(port.name), tensor.device(), device);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const Tensor& item : tensors_of(inputs[i])) check(item, "input", signature_.inputs()[i]);
  }
  for (size_t i = 0; i < options.into.size(); ++i) {
    const std::optional<Tensor>& buffer = options.into[i];
    if (buffer) check(*buffer, "the buffer for output", signature_.outputs().at(i));
  }
}

void Engine::check_destinations(const plan::RunOptions& options) const {
  for (size_t i = 0; i < options.into.size(); ++i) {
    const std::optional<Tensor>& buffer = options.into[i];
    if (!buffer) continue;
    const Port& port = signature_.outputs()[i];
    CONROD_CHECK(port.dtype().value_or(buffer->dtype()) == buffer->dtype(),
                 "the buffer for output {} has the wrong type\n  expected: {}\n  given:    {}",
                 in_quotes(port.name), port, *buffer);
    for (size_t k = 0; k < i; ++k) {
      const std::optional<Tensor>& other = options.into[k];
      CONROD_CHECK(!other || !overlap(*buffer, *other),
                   "the buffers for outputs {} and {} share memory\n  give each its own",
                   in_quotes(signature_.outputs()[k].name), in_quotes(port.name));
    }
  }
}

}  // namespace conrod::engine
