// conrod._native.tensorrt, which tensorrt.pyi describes.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "base/error.h"
#include "base/file.h"
#include "lower/registry.h"
#include "onnx/reader.h"
#include "part.h"
#include "tools/tensorrt/bindings.h"
#include "tools/tensorrt/build.h"
#include "tools/tensorrt/cache_files.h"
#include "tools/tensorrt/calibration.h"
#include "tools/tensorrt/caller.h"
#include "tools/tensorrt/exports.h"
#include "tools/tensorrt/network.h"
#include "tools/tensorrt/release.h"

namespace conrod::python {
namespace {

using namespace nb::literals;
using namespace tools::tensorrt;
using engine::Engine;
using Name = std::optional<std::string>;

nb::bytes to_bytes(std::string_view content) { return nb::bytes(content.data(), content.size()); }

Name name_of(std::optional<DType> dtype) { return dtype ? Name(to_string(*dtype)) : std::nullopt; }

DType dtype_of(const std::string& name) {
  const std::optional<DType> dtype = dtype_named(name);
  CONROD_CHECK(dtype, "ONNX has no type {}", name);
  return *dtype;
}

/// `path` is the model's file. With `content` too, it only shows where external weights lie.
Network parse(const std::optional<nb::bytes>& content, const std::optional<nb::bytes>& path) {
  const std::string file(path ? view_of(*path) : "");
  const std::string_view bytes = content ? view_of(*content) : "";
  return result_without_gil([&] {
    if (!content) return Network(model_from(file, /*is_path=*/true));
    try {
      return Network(model_from(bytes, /*is_path=*/false));
    } catch (const Error&) {
      if (!file_exists(file)) throw;
      return Network(onnx::parse_model(
          {snapshot({bytes, nullptr}), onnx::read_model(file).files.weights}, file));
    }
  });
}

void define_network(nb::module_& module) {
  nb::class_<Network::Layer>(module, "Layer")
      .def_ro("name", &Network::Layer::name)
      .def_ro("op_type", &Network::Layer::op_type)
      .def_ro("inputs", &Network::Layer::inputs)
      .def_ro("outputs", &Network::Layer::outputs);
  nb::class_<Network::Refusal>(module, "Refusal")
      .def_ro("is_unknown_operator", &Network::Refusal::is_unknown_operator)
      .def_ro("layer", &Network::Refusal::layer)
      .def_ro("node", &Network::Refusal::node)
      .def_ro("op_type", &Network::Refusal::op_type)
      .def_ro("path", &Network::Refusal::path)
      .def_ro("text", &Network::Refusal::text);
  nb::class_<Network::Type>(module, "Type")
      .def_prop_ro("dtype", [](const Network::Type& type) { return name_of(type.dtype); })
      .def_ro("shape", &Network::Type::shape);
  nb::class_<Terminal>(module, "Terminal")
      .def(
          "__init__",
          [](Terminal* self, const std::string& tensor, const std::string& name, const Name& dtype,
             const std::optional<Shape>& shape) {
            new (self) Terminal{tensor, name,
                                dtype ? std::optional(dtype_of(*dtype)) : std::nullopt, shape};
          },
          "tensor"_a, "name"_a, "dtype"_a.none(), "shape"_a.none())
      .def_ro("name", &Terminal::name);
  nb::class_<Network>(module, "Network")
      .def_ro("layers", &Network::layers)
      .def_ro("refusals", &Network::refusals)
      .def_ro("types", &Network::types)
      .def_ro("shape_tensors", &Network::shape_tensors)
      .def_prop_ro("name", [](const Network& self) { return decode(self.model->graph.name); })
      .def_prop_ro("inputs", [](const Network& self) { return interface_of(*self.model).inputs; })
      .def_prop_ro("outputs", [](const Network& self) { return interface_of(*self.model).outputs; })
      .def("types_with", [](const Network& self, const engine::Shapes& shapes) {
        return result_without_gil([&] { return self.types_with(shapes); });
      });
  module.def("parse", parse, "content"_a.none(), "path"_a.none());
  module.def("has_operator", [](const std::string& name) {
    return lower::find_operator({.op_type = name}) != nullptr;
  });
  module.def("check_conversion",
             [](const std::string& name, const std::string& own, const std::string& to) {
               check_conversion(name, dtype_of(own), dtype_of(to));
             });
}

struct TimingCache {
  Cache::Entries entries;
};

std::shared_ptr<Engine> build_engine(const Network& network, const std::vector<Terminal>& inputs,
                                     const std::vector<Terminal>& outputs, Config config,
                                     TimingCache& cache) {
  config.timings = cache.entries;
  std::shared_ptr<Engine> engine = made_and_dropped_without_gil([&] {
    config.device = callers_device();
    return build(bound(engine::import_model(*network.model), {inputs, outputs}), std::move(config));
  });
  cache.entries.merge(engine->backend().cache().kept());
  return engine;
}

/// A cache file's content, or none if no layer gains from int8. `next` must raise nothing.
nb::bytes calibrate(const Network& network, const std::vector<Terminal>& inputs,
                    const std::vector<Terminal>& outputs, const engine::Shapes& shapes,
                    int64_t samples, const nb::callable& next, const std::string& method,
                    const std::string& algorithm) {
  const auto next_batch = [&] {
    std::vector<uintptr_t> addresses;
    with_gil([&] { addresses = nb::cast<std::vector<uintptr_t>>(call_back(next)); });
    return addresses;
  };
  const engine::Ranges ranges = result_without_gil([&] {
    const engine::Imported imported = bound(import_again(*network.model), {inputs, outputs});
    return calibrated_ranges(imported, shapes, samples, next_batch, method);
  });
  return to_bytes(ranges.empty() ? "" : write_calibration_cache(ranges, algorithm));
}

void define_building(nb::module_& module) {
  nb::class_<Range>(module, "Range")
      .def(nb::init<Shape, Shape, Shape, bool>())
      .def_ro("min", &Range::min)
      .def_ro("opt", &Range::opt)
      .def_ro("max", &Range::max)
      .def_ro("is_guess", &Range::is_guess);
  nb::class_<Config>(module, "Config")
      .def("__init__",
           [](Config* self, const std::set<std::string>& flags,
              const std::vector<Profile>& profiles, int64_t implicit_batch) {
             const auto has = [&](const char* flag) { return flags.contains(flag); };
             new (self) Config{.precisions = {.tf32 = has("TF32"),
                                              .fp16 = has("FP16"),
                                              .bf16 = has("BF16"),
                                              .int8 = has("INT8"),
                                              .strongly_typed = has("STRONGLY_TYPED")},
                               .envelope = {profiles, implicit_batch}};
           })
      .def_rw("optimisation_level", &Config::optimisation_level)
      .def("pin",
           [](Config& self, const std::string& node, const std::string& precision) {
             self.pins.push_back({node, precision});
           })
      .def("set_range",
           [](Config& self, const std::string& tensor, float low, float high) {
             self.ranges[tensor] = {low, high};
           })
      .def("read_calibration", [](Config& self, const nb::bytes& cache) {
        self.ranges.merge(read_calibration_cache(view_of(cache)));
      });
  nb::class_<TimingCache>(module, "TimingCache")
      .def(nb::init<>())
      .def("read",
           [](TimingCache& self, const nb::bytes& content) {
             auto entries = read_timing_cache({view_of(content), nullptr});
             if (entries) self.entries.merge(*entries);
             return entries.has_value();
           })
      .def("write",
           [](const TimingCache& self) { return to_bytes(write_timing_cache(self.entries)); });
  module.def("calibrate", calibrate);
  module.def("build", build_engine);
  module.def("serialise", [](const Engine& engine) {
    return to_bytes(result_without_gil([&] { return engine.serialise(); }).view());
  });
  module.def("load", [](const nb::bytes& content) {
    const Bytes bytes(view_of(content), nullptr);
    return made_and_dropped_without_gil(
        [&] { return tools::tensorrt::load(bytes, "the given engine", callers_device()); });
  });
}

std::vector<std::pair<std::string, double>> layer_times(const Engine& engine, const Data& inputs) {
  std::vector<std::pair<std::string, double>> times;
  for (const Layer& layer : result_without_gil([&] { return profile_layers(engine, inputs, 1); })) {
    times.emplace_back(printable(layer.name), layer.milliseconds.front());
  }
  return times;
}

void define_running(nb::module_& module) {
  nb::class_<Binding>(module, "Binding")
      .def_ro("name", &Binding::name)
      .def_prop_ro("dtype", [](const Binding& self) { return to_string(self.dtype); })
      .def_ro("shape", &Binding::shape)
      .def_ro("is_input", &Binding::is_input)
      .def_ro("is_shape_tensor", &Binding::is_shape_tensor);
  nb::class_<Extent>(module, "Extent")
      .def_ro("shape", &Extent::shape)
      .def_ro("most_bytes", &Extent::most_bytes);
  module.def("bindings", [](const Engine& engine) {
    return result_without_gil([&] { return bindings_of(engine); });
  });
  module.def("envelope", [](const Engine& engine) {
    const Envelope envelope = envelope_of(engine.choices());
    return std::pair(envelope.profiles, envelope.implicit_batch);
  });
  module.def("whole_profile", [](const Engine& engine, int index) {
    return result_without_gil([&] { return whole_profile(engine, index); });
  });
  module.def("check_shapes", [](const Engine& engine, const engine::Shapes& shapes) {
    engine.signature().bind(shapes);
  });
  module.def("extents", [](const Engine& engine, const engine::Shapes& shapes,
                           const engine::Shapes& values, bool thorough) {
    return result_without_gil([&] { return extents_of(engine, {shapes, values}, thorough); });
  });
  module.def("tensor_at", [](const Engine& engine, uintptr_t address, const std::string& dtype,
                             const Shape& shape) {
    return tensor_at(address, dtype_of(dtype), shape, engine.backend().device());
  });
  module.def(
      "copy",
      [](const Tensor& from, const Tensor& to, std::optional<uintptr_t> stream) {
        without_gil([&] { copy(from, to, stream); });
      },
      "source"_a, "target"_a, "stream"_a.none());
  module.def("wait",
             [](const Engine& engine) { without_gil([&] { engine.executable().wait(); }); });
  module.def("layer_times", layer_times);
  module.def("layers_json", layers_json);
}

void define_tensorrt(nb::module_& module) {
  module.def("release", release);
  module.def("binds_int64_as_int32", binds_int64_as_int32);
  define_network(module);
  define_building(module);
  define_running(module);
}

const Part kTensorrt("tensorrt", define_tensorrt);

}  // namespace
}  // namespace conrod::python
