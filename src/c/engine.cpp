#include "engine.h"

#include "base/file.h"
#include "engine/backends.h"
#include "onnx/reader.h"

namespace conrod::c {
namespace {

using engine::Engine;

engine::Placement placement_of(const conrod_options& options) {
  engine::Placement placement;
  if (options.device != nullptr) placement.device = options.device;
  if (options.threads != 0) {
    engine::check_threads(options.threads);
    placement.threads = options.threads;
  }
  return placement;
}

engine::Choices choices_of(const conrod_options& options) {
  engine::Choices choices;
  if (options.precision != nullptr) choices.precision = options.precision;
  std::map<std::string, size_t> seen;
  for (size_t i = 0; i < options.shape_count; ++i) {
    const conrod_shape& shape = required(options.shapes, "the options' `shapes`")[i];
    const size_t set = seen[required(shape.input, "the name in a shape")]++;
    choices.shapes.resize(std::max(choices.shapes.size(), set + 1));
    choices.shapes[set][shape.input] = read_shape(shape.sizes, shape.rank);
  }
  return choices;
}

conrod_status make_engine(const conrod_options* given, conrod_engine** result,
                          FunctionRef<Engine(const conrod_options&)> make) {
  return guarded([&] {
    *required(result, "the place for the engine") = nullptr;
    const conrod_options options =
        given != nullptr ? read_struct(given, "the options") : conrod_options{};
    const Log log{options.log, options.user};
    const Logging logging(log);
    *result = new conrod_engine{std::make_shared<Engine>(make(options)), log};
  });
}

conrod_status build(const conrod_options* given, conrod_engine** result,
                    FunctionRef<onnx::Model()> read) {
  return make_engine(given, result, [&](const conrod_options& options) {
    return Engine(engine::import_model(read()), choices_of(options), placement_of(options));
  });
}

}  // namespace

Shape read_shape(const int64_t* sizes, size_t rank) {
  constexpr size_t kMostAxes = 1024;
  CONROD_CHECK(rank <= kMostAxes, "a shape has {} axes\n  check its field `rank`", rank);
  return rank == 0 ? Shape() : Shape(required(sizes, "a shape"), sizes + rank);
}

Description::Description(const Engine& engine) {
  const engine::Signature& signature = engine.signature();
  for (const engine::Port& port : signature.inputs()) add(port);
  for (const engine::Port& port : signature.outputs()) add(port);
  description_ = {.size = sizeof description_,
                  .device = keep(to_string(engine.backend().device())),
                  .precision = keep(to_string(engine.backend().precision())),
                  .input_count = signature.inputs().size(),
                  .inputs = pointers_.data(),
                  .output_count = signature.outputs().size(),
                  .outputs = pointers_.data() + signature.inputs().size()};
}

void Description::add(const engine::Port& port) {
  Shape& shape = shapes_.emplace_back();
  for (const ir::Dim& dim : port.type.shape) shape.push_back(dim.is_constant() ? dim.value() : -1);
  pointers_.push_back(&ports_.emplace_back(
      conrod_port{.size = sizeof(conrod_port),
                  .name = keep(port.name),
                  .type = keep(to_string(port)),
                  .dtype = port.dtype() ? static_cast<int32_t>(*port.dtype()) : 0,
                  .rank = port.type.is_tensor() ? port.type.rank() : -1,
                  .shape = shape.data()}));
}

}  // namespace conrod::c

using namespace conrod;
using c::required;

conrod_status conrod_engine_build(const char* path, const conrod_options* options,
                                  conrod_engine** engine) {
  return c::build(options, engine, [&] { return engine::read_model(required(path, "the path")); });
}

conrod_status conrod_engine_build_from_memory(const void* model, size_t bytes,
                                              const conrod_options* options,
                                              conrod_engine** engine) {
  return c::build(options, engine, [&] {
    const std::string_view content(static_cast<const char*>(required(model, "the model")), bytes);
    return onnx::parse_model({.model = snapshot({content, nullptr})}, "the given model");
  });
}

conrod_status conrod_engine_load(const char* path, const conrod_options* options,
                                 conrod_engine** engine) {
  return c::make_engine(options, engine, [&](const conrod_options& chosen) {
    CONROD_CHECK(chosen.precision == nullptr && chosen.shape_count == 0,
                 "an engine file is built already, so a precision or shapes cannot change it\n"
                 "  leave them out, or build the ONNX model");
    return engine::Engine::load(
        std::string(required(path, "the path")), c::placement_of(chosen),
        {.retune = chosen.no_retune == 0, .cached_kernels = chosen.no_cached_kernels == 0});
  });
}

conrod_status conrod_engine_save(const conrod_engine* engine, const char* path) {
  return c::guarded(
      [&] { required(engine, "the engine")->engine->save(required(path, "the path")); });
}

conrod_status conrod_engine_wait(const conrod_engine* engine) {
  return c::guarded([&] { required(engine, "the engine")->engine->executable().wait(); });
}

void conrod_engine_free(conrod_engine* engine) { delete engine; }

const conrod_description* conrod_engine_describe(const conrod_engine* engine) {
  return engine != nullptr ? engine->description.get() : nullptr;
}
