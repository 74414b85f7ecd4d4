// conrod._native.plugin: custom operators whose kernels are Python's.
#include "engine/plugin.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "lower/custom.h"
#include "part.h"

namespace conrod::python {
namespace {

using namespace nb::literals;
using lower::CustomAttributes;
using lower::Invocation;

/// An object that kernels on any thread may hold and drop.
class Held {
 public:
  explicit Held(const nb::object& object)
      : owner_(hold(object.inc_ref().ptr(),
                    [](void* held) { Py_DECREF(static_cast<PyObject*>(held)); })) {}
  nb::handle get() const { return static_cast<PyObject*>(const_cast<void*>(owner_.get())); }

 private:
  std::shared_ptr<const void> owner_;
};

/// The engine works without the GIL, and knows only its own errors.
template <class Work>
auto in_python(Work work) {
  std::optional<decltype(work())> result;
  with_gil([&] {
    try {
      result.emplace(work());
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_Exception)) throw Error(nb::str(error.value()).c_str());
      // Ctrl-C and sys.exit() are no faults of the plugin, and come out as themselves.
      raise_on_return();
      fail("its plugin was interrupted");
    }
  });
  return std::move(*result);
}

lower::KernelMaker maker_of(const nb::object& bind) {
  return [bind = Held(bind)](const CustomAttributes& attributes) -> lower::CustomKernel {
    const Held kernel = in_python([&] {
      nb::dict given;
      for (const auto& [name, attribute] : attributes) {
        given[decode(name)] = nb::make_tuple(attribute.value, attribute.is_tensor);
      }
      return Held(call_back(bind.get(), given));
    });
    return [kernel](const Invocation& invocation) {
      return in_python([&] {
        // A long loop must not pile up the arrays of its earlier trips.
        if (invocation.queue == nullptr) release_dropped();
        const nb::object queue = nb::cast(invocation.queue, nb::rv_policy::reference);
        return nb::cast<Sequence>(call_back(kernel.get(), Sequence(invocation.inputs), queue));
      });
    };
  };
}

void define_operator(const std::string& name, const std::string& signature, const nb::object& bind,
                     bool on_device) {
  lower::KernelMaker on_host = maker_of(bind);
  lower::KernelMaker on_gpu;
  if (on_device) std::swap(on_host, on_gpu);
  lower::define_operator(name, signature, on_host, on_gpu);
}

void load_library(const nb::bytes& path) {
  const std::string name(view_of(path));
  without_gil([&] { engine::load_plugin(name); });
}

Tensor copy_on(ir::DeviceQueue& queue, const Tensor& tensor) {
  return result_without_gil([&] { return queue.copy(tensor); });
}

void order_on(ir::DeviceQueue& queue, uintptr_t first, uintptr_t then) {
  without_gil([&] { queue.order(first, then); });
}

void define_plugin(nb::module_& module) {
  nb::class_<ir::DeviceQueue>(module, "Queue")
      .def_prop_ro("stream", &ir::DeviceQueue::stream)
      .def("copy", copy_on)
      .def("order", order_on);
  module.def("define", define_operator, "name"_a, "signature"_a, "bind"_a, "on_device"_a);
  module.def("load", load_library);
}

const Part kPlugin("plugin", define_plugin);

}  // namespace
}  // namespace conrod::python
