#include "engine/engine.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/report.h"
#include "base/text.h"
#include "base/version.h"
#include "engine/backends.h"
#include "engine/engine_file.h"
#include "engine/pins.h"
#include "engine/quantise.h"
#include "onnx/reader.h"
#include "passes/optimise.h"
#include "plan/data.h"

namespace conrod::engine {
namespace {

/// The bindings that get a plan of their own.
struct Tuning {
  std::vector<ir::Binding> asked;
  /// Those that the user gave only in part, or not at all. The model may not work at these.
  std::vector<ir::Binding> guessed;
};

/// The open heights and widths of the inputs that take pictures as bytes.
ir::Symbols frame_sides(const Signature& signature) {
  ir::Symbols sides;
  for (const Port& port : signature.inputs()) {
    const ir::Dims& shape = port.type.shape;
    if (port.dtype() != DType::UInt8 || shape.size() < 4) continue;
    if (shape.back() != 3 && shape.back() != 1) continue;
    shape.end()[-3].collect_symbols(sides);
    shape.end()[-2].collect_symbols(sides);
  }
  return sides;
}

Tuning choose_tuning(const Signature& signature, const std::vector<Shapes>& wanted) {
  CONROD_CHECK(std::ssize(wanted) <= limits::kShapeSets,
               "{} sets of shapes were given, and {} are the most\n"
               "  give the commonest: any other runs too",
               wanted.size(), limits::kShapeSets);
  Tuning tuning;
  // A frame is soon resized, so the rest of the model can be tuned for frames of any size.
  const ir::Symbols sides = frame_sides(signature);
  std::vector<ir::Binding> any_frame;
  for (const Shapes& shapes : wanted.empty() ? std::vector<Shapes>(1) : wanted) {
    const ir::Binding binding = signature.guess(shapes);
    const std::vector<std::string> open = signature.unbound(binding);
    ir::Binding rest = binding;
    std::erase_if(rest, [&](const auto& symbol) { return sides.contains(symbol.first); });
    if (!sides.empty() && !rest.empty() && signature.unbound(rest).size() == sides.size() &&
        std::ranges::count(any_frame, rest) == 0) {
      any_frame.push_back(rest);
    }
    if (!open.empty()) {
      if (shapes.empty()) continue;
      note(fmt::format("the shapes leave {} open, so no plan is tuned for them",
                       join(open, ", ", in_quotes)));
    } else if (!binding.empty()) {
      auto& list = binding == signature.bind(shapes) ? tuning.asked : tuning.guessed;
      if (std::ranges::find(list, binding) == list.end()) list.push_back(binding);
    }
  }
  tuning.guessed.insert(tuning.guessed.end(), any_frame.begin(), any_frame.end());
  return tuning;
}

plan::Pins make_pins(const onnx::Model& model, const Choices& choices, const plan::Backend& backend,
                     Placement placement, const std::shared_ptr<Cache>& cache) {
  std::map<std::string, std::string> nodes = pinned_nodes(model, choices);
  std::erase_if(nodes, [](const auto& node) { return node.second != "fp32"; });
  if (nodes.empty() || backend.precision() == plan::Precision::Fp32) return {};
  placement.device = to_string(backend.device());
  return {[nodes](const ir::Source& source) { return nodes.contains(label_of(source)); },
          make_backend("fp32", placement, cache, choices.search)};
}

ir::Graph live_graph(lower::Analysis analysis) {
  analysis.lowered.graph.remove_dead_nodes();
  return std::move(analysis.lowered.graph);
}

bool overlap(const Tensor& a, const Tensor& b) {
  const auto a_start = reinterpret_cast<uintptr_t>(a.data());
  const auto b_start = reinterpret_cast<uintptr_t>(b.data());
  return std::max(a_start, b_start) < std::min(a_start + a.byte_size(), b_start + b.byte_size());
}

}  // namespace

Engine::Engine(Imported imported, Choices choices, const Placement& placement,
               Cache::Entries answers)
    : Engine(std::move(imported), std::move(choices), placement,
             std::make_shared<Cache>(Cache::default_folder(), std::move(answers))) {}

Engine::Engine(Imported imported, Choices choices, const Placement& placement,
               const std::shared_ptr<Cache>& cache)
    : files_(imported.model->files),
      choices_(std::move(choices)),
      signature_(std::move(imported.signature)) {
  const Tuning tuning = choose_tuning(signature_, choices_.shapes);
  CONROD_CHECK(choices_.settled() != "int8" || is_calibrated() || is_quantised(*imported.model),
               "int8 needs value ranges, and the model has no QuantizeLinear or DequantizeLinear "
               "nodes to give them\n  give samples to calibrate on, or choose fp16");
  const auto backend = make_backend(choices_.settled(), placement, cache, choices_.search);
  note_if_wider(choices_.settled(), *backend);
  const plan::Pins pins = make_pins(*imported.model, choices_, *backend, placement, cache);
  prepare_ = [backend, pins](ir::Graph& fresh) {
    const auto runs = [&](const ir::Node& node) {
      return (pins.hold(node) ? pins.wide : backend)->runs(node);
    };
    passes::settle_weights(fresh, runs);
    if (!backend->runs_halves()) passes::widen_halves(fresh);
    if (backend->device().is_cpu()) passes::unmerge_grouped_norms(fresh);
    passes::optimise(fresh);
    passes::decompose(fresh, runs);
  };
  if (is_calibrated())
    imported.graph = live_graph(quantise(lower::analyse(imported.model), choices_));
  imported.model.reset();

  const auto plan = [&](ir::Graph graph, std::vector<ir::Binding> tuned) {
    executable_ = std::make_unique<plan::Executable>(backend, std::move(graph), std::move(tuned),
                                                     prepare_, pins);
  };
  std::vector<ir::Binding> all = tuning.asked;
  all.insert(all.end(), tuning.guessed.begin(), tuning.guessed.end());
  try {
    plan(std::move(imported.graph), all);
  } catch (const Error& error) {
    if (tuning.guessed.empty()) throw;
    trace(fmt::format("planning again without guessed shapes: {}", error.what()));
    plan(graph(), tuning.asked);
  }
  release_pages(files_.model);
  for (const auto& [location, weights] : files_.weights) release_pages(weights);
}

onnx::Model Engine::model() const { return onnx::parse_model(files_, "the engine's model"); }

lower::Analysis Engine::analyse() const {
  lower::Analysis written = lower::analyse(std::make_shared<onnx::Model>(model()));
  return is_calibrated() ? quantise(written, choices_) : std::move(written);
}

ir::Graph Engine::graph() const {
  if (is_calibrated()) return live_graph(analyse());
  return lower::lower_again(std::make_shared<onnx::Model>(model())).graph;
}

void Engine::rewrite(ir::Graph& graph) const { prepare_(graph); }

std::string Engine::precision() const {
  return choices_.settled() == "int8" ? "int8" : to_string(backend().precision());
}

bool Engine::is_calibrated() const {
  return choices_.settled() == "int8" && !choices_.ranges.empty();
}

EngineFile Engine::as_file() const {
  return {.model = files_,
          .choices = choices_,
          .tuned_by = std::string(version()),
          .tuned_on = backend().description(),
          .tuned_with = backend().fingerprint(),
          .cache = backend().cache().kept()};
}

void Engine::save(const std::string& path) const { write_engine_file(path, as_file()); }

Bytes Engine::serialise() const { return engine::serialise(as_file()); }

Data Engine::run(const Data& inputs, const plan::RunOptions& options) const {
  Data outputs;
  run(inputs, options, outputs);
  return outputs;
}

void Engine::run(const Data& inputs, const plan::RunOptions& options, Data& outputs) const {
  signature_.check(inputs);
  check_devices(inputs, options);
  check_destinations(options);
  if (options.timeout) check_timeout(*options.timeout);
  executable_->run(inputs, options, outputs);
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
    for (const Tensor& item : plan::tensors_of(inputs[i]))
      check(item, "input", signature_.inputs()[i]);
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
