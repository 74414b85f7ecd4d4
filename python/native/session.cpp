// conrod._native.session, which session.pyi describes.

#include "engine/engine.h"
#include "engine/engine_file.h"
#include "part.h"

namespace conrod::python {
namespace {

using engine::Port;

/// Each size as a number, or else under the model's name for it, or else as None.
nb::list sizes_of(const Port& port) {
  const auto declared = port.declared.shape.value_or(std::vector<onnx::Dimension>());
  const bool inferred = port.type.is_tensor();
  const size_t rank = inferred ? port.type.shape.size() : declared.size();
  nb::list sizes;
  for (size_t axis = 0; axis < rank; ++axis) {
    const onnx::Dimension named = declared.size() == rank ? declared[axis] : onnx::Dimension();
    if (inferred ? port.type.shape[axis].is_constant() : named.size.has_value()) {
      sizes.append(inferred ? port.type.shape[axis].value() : *named.size);
    } else {
      sizes.append(named.name.empty() ? nb::none() : decode(named.name));
    }
  }
  return sizes;
}

nb::tuple about(const engine::Engine& engine) {
  const onnx::Model model = result_without_gil([&] { return engine.model(); });
  nb::dict metadata;
  for (const auto& [key, value] : model.metadata) metadata[decode(key)] = decode(value);
  return nb::make_tuple(decode(model.producer), decode(model.graph.name), metadata);
}

void define_session(nb::module_& module) {
  module.def("sizes", sizes_of);
  module.def("is_optional", [](const Port& port) { return port.declared.optional; });
  module.def("about", about);
  module.def("is_engine_file", [](const nb::bytes& path) {
    return engine::is_engine_file(std::string(view_of(path)));
  });
}

const Part kSession("session", define_session);

}  // namespace
}  // namespace conrod::python
