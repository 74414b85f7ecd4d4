// conrod._native.serving, which _native/serving.pyi describes.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "engine/engine_file.h"
#include "part.h"
#include "tools/serving/contract.h"

namespace conrod::python {
namespace {

nb::tuple describe(const engine::Port& port, bool starts_with_row) {
  std::optional<Shape> shape;
  if (port.type.is_tensor()) {
    shape.emplace();
    for (const ir::Dim& dim : port.type.shape)
      shape->push_back(dim.is_constant() ? dim.value() : -1);
  }
  const std::optional<DType> dtype = port.declared.sequence ? std::nullopt : port.dtype();
  return nb::make_tuple(decode(port.name), dtype ? std::optional(to_string(*dtype)) : std::nullopt,
                        shape, starts_with_row);
}

nb::tuple read_contract(const nb::bytes& path) {
  const std::string name(view_of(path));
  const tools::Contract contract = result_without_gil([&] { return tools::read_contract(name); });
  nb::list inputs;
  nb::list outputs;
  for (const engine::Port& port : contract.inputs) inputs.append(describe(port, false));
  for (size_t i = 0; i < contract.outputs.size(); ++i) {
    outputs.append(describe(contract.outputs[i], contract.starts_with_row[i]));
  }
  return nb::make_tuple(inputs, outputs, contract.batching_obstacle);
}

void define_serving(nb::module_& module) {
  module.def("read_contract", read_contract);
  module.def("is_engine_file", [](const nb::bytes& path) {
    return engine::is_engine_file(std::string(view_of(path)));
  });
}

const Part kServing("serving", define_serving);

}  // namespace
}  // namespace conrod::python
