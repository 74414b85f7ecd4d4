// conrod._native, which _native.pyi describes. The Python around it vets every argument.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/version.h"
#include "cuda/backend.h"
#include "dlpack.h"
#include "engine/engine.h"
#include "onnx/reader.h"
#include "part.h"
#include "samples.h"
#include "tools/precision/guided.h"
#include "tools/preprocess/preprocess.h"

namespace conrod::python {
namespace {

using namespace nb::literals;
using engine::Engine;

void define_error(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "conrod.Error", "Any failure. It says what is wrong, where, and what to do.", nullptr,
      nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& exception, void* error_type) {
        try {
          std::rethrow_exception(exception);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(error_type),
                          decode(error.what(), "backslashreplace").ptr());
        }
      },
      type.ptr());
}

Tensor from_array(nb::handle array, const std::string& dtype_name) {
  const std::optional<DType> dtype = dtype_named(dtype_name);
  CONROD_CHECK(dtype && dtype != DType::String, "ONNX has no type {}", dtype_name);
  // Asking for no format lets the types of ml_dtypes through, which have none.
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  Shape shape(buffer.shape, buffer.shape + buffer.ndim);
  const void* data = buffer.buf;
  PyBuffer_Release(&buffer);
  return {*dtype, std::move(shape), data,
          hold(array.inc_ref().ptr(), [](void* held) { Py_DECREF(static_cast<PyObject*>(held)); })};
}

Tensor from_strings(const std::vector<nb::bytes>& items, const Shape& shape) {
  std::vector<std::string> strings;
  strings.reserve(items.size());
  for (const nb::bytes& item : items) strings.emplace_back(view_of(item));
  return Tensor::of(shape, strings);
}

nb::list strings_of(const Tensor& tensor) {
  nb::list items;
  for (const std::string& item : tensor.values<std::string>()) items.append(decode(item));
  return items;
}

int expose_bytes(PyObject* self, Py_buffer* buffer, int flags) {
  static char nothing = 0;
  const Tensor& tensor = *nb::inst_ptr<Tensor>(self);
  void* data = tensor.count() > 0 ? tensor.data() : &nothing;
  return PyBuffer_FillInfo(buffer, self, data, tensor.byte_size(), /*readonly=*/0, flags);
}

void define_tensor(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots = {
      {{Py_bf_getbuffer, reinterpret_cast<void*>(expose_bytes)}, {0, nullptr}}};
  nb::class_<Tensor>(module, "Tensor", nb::type_slots(slots.data()))
      .def_prop_ro("dtype", [](const Tensor& tensor) { return to_string(tensor.dtype()); })
      .def_prop_ro("shape", &Tensor::shape)
      .def_prop_ro("on_host", [](const Tensor& tensor) { return tensor.device().is_cpu(); })
      .def("dlpack_device", dlpack_device)
      .def("capsule", to_capsule)
      .def("clone", &Tensor::clone)
      .def("strings", strings_of)
      .def("hand_over", [](const Tensor& tensor, uintptr_t stream) {
        if (tensor.count() > 0) without_gil([&] { cuda::hand_over(tensor, stream); });
      });
  module.def("from_array", from_array);
  module.def("from_strings", from_strings);
  module.def("from_capsule", from_capsule);
  module.def("from_exchange", from_exchange);
}

using Pins = std::vector<std::pair<std::string, std::string>>;
using Ranges = std::map<std::string, std::pair<float, float>>;

std::shared_ptr<Engine> build(const nb::bytes& source, bool is_path,
                              const std::optional<std::string>& precision,
                              const std::vector<engine::Shapes>& shapes, const std::string& device,
                              std::optional<int> threads,
                              const std::vector<std::string>& preprocess, const Pins& pins,
                              nb::handle samples, std::optional<double> tolerance,
                              const std::optional<std::string>& calibration,
                              const std::string& effort, std::optional<int64_t> workspace,
                              const Ranges& ranges, const engine::Means& means) {
  engine::Choices choices = {precision.value_or(tools::default_precision(tolerance.has_value())),
                             shapes};
  for (const auto& [pattern, pinned] : pins) choices.pins.push_back({pattern, pinned});
  for (const auto& [name, range] : ranges) choices.ranges[name] = {range.first, range.second};
  choices.means = means;
  choices.search = {effort, workspace};
  tools::Guidance guidance = {.tolerance = tolerance};
  if (calibration) guidance.calibration = tools::calibration_named(*calibration);
  const engine::Placement placement = {device, threads};
  const std::string_view content = view_of(source);
  engine::Imported imported = result_without_gil([&] {
    return engine::import_model(
        tools::with_preprocessing(model_from(content, is_path), preprocess));
  });
  guidance.samples = samples_from(samples, imported.signature, shapes);
  return made_and_dropped_without_gil([&] {
    Engine engine = tools::build_engine(std::move(imported), choices, placement, guidance);
    if (const std::string account = tools::account_of(engine); !account.empty()) note(account);
    return engine;
  });
}

Pins pins_of(const Engine& engine) {
  Pins pins;
  for (const engine::Pin& pin : engine.choices().pins)
    pins.emplace_back(pin.pattern, pin.precision);
  return pins;
}

Ranges ranges_of(const Engine& engine) {
  Ranges ranges;
  for (const auto& [name, range] : engine.choices().ranges) ranges[name] = {range.low, range.high};
  return ranges;
}

std::shared_ptr<Engine> load(const nb::bytes& path, const std::string& device,
                             std::optional<int> threads, bool retune, bool cached_kernels) {
  const std::string name(view_of(path));
  return made_and_dropped_without_gil([&] {
    return Engine::load(name, {device, threads}, {retune, cached_kernels});
  });
}

void save(const Engine& engine, const nb::bytes& path) {
  const std::string name(view_of(path));
  without_gil([&] { engine.save(name); });
}

Data run(const Engine& engine, const Data& inputs, std::optional<uintptr_t> stream, bool on_device,
         std::vector<std::optional<Tensor>> into, std::optional<double> timeout,
         nb::handle is_cancelled) {
  plan::RunOptions options = {stream, on_device, std::move(into), timeout};
  bool cancelled = false;
  const auto watch = [&] {
    if (!is_cancelled.is_none()) cancelled = static_cast<bool>(nb::bool_(is_cancelled()));
  };
  if (!is_cancelled.is_none()) options.cancelled = [&] { return cancelled; };
  watch();
  Data outputs;
  without_gil([&] { outputs = engine.run(inputs, options); }, watch);
  return outputs;
}

void define_engine(nb::module_& module) {
  using engine::Port;
  nb::class_<Port>(module, "Port")
      .def_prop_ro("name", [](const Port& port) { return decode(port.name); })
      .def_prop_ro("type", [](const Port& port) { return to_string(port); })
      .def_prop_ro("is_sequence", [](const Port& port) { return port.declared.sequence; })
      .def_prop_ro("dtype", [](const Port& port) {
        const std::optional<DType> dtype = port.dtype();
        return dtype ? std::optional(to_string(*dtype)) : std::nullopt;
      });
  nb::class_<Engine>(module, "Engine")
      .def("inputs", [](const Engine& self) { return self.signature().inputs(); })
      .def("outputs", [](const Engine& self) { return self.signature().outputs(); })
      .def("device", [](const Engine& self) { return to_string(self.backend().device()); })
      .def("precision", &Engine::precision)
      .def("pins", pins_of)
      .def("ranges", ranges_of)
      .def("means", [](const Engine& self) { return self.choices().means; })
      .def("check_input_name",
           [](const Engine& self, const std::string& name) { self.signature().input_index(name); })
      .def("check_output_name",
           [](const Engine& self, const std::string& name) { self.signature().output_index(name); })
      .def("run", run, "inputs"_a, "stream"_a.none(), "on_device"_a, "into"_a,
           "timeout"_a.none() = nb::none(), "is_cancelled"_a.none() = nb::none())
      .def("save", save);
  module.def("build", build, "source"_a, "is_path"_a, "precision"_a.none(), "shapes"_a, "device"_a,
             "threads"_a.none(), "preprocess"_a, "pins"_a, "samples"_a.none(), "tolerance"_a.none(),
             "calibration"_a.none(), "effort"_a, "workspace"_a.none(), "ranges"_a, "means"_a);
  module.def("load", load, "path"_a, "device"_a, "threads"_a.none(), "retune"_a,
             "cached_kernels"_a);
}

}  // namespace

onnx::Model model_from(std::string_view source, bool is_path) {
  return is_path ? engine::read_model(std::string(source))
                 : onnx::parse_model({.model = snapshot({source, nullptr})}, "the given model");
}

}  // namespace conrod::python

NB_MODULE(_native, module) {
  using namespace conrod::python;
  // An engine in a global that outlives the module is the user's choice, and no leak.
  nanobind::set_leak_warnings(false);
  module.attr("version") = std::string(conrod::version());
  module.def("release_dropped", release_dropped);
  define_error(module);
  define_tensor(module);
  define_engine(module);
  for (const Part* part = Part::first; part != nullptr; part = part->next) {
    nanobind::module_ submodule = module.def_submodule(part->name);
    part->define(submodule);
  }
}
