#include "tools/seeded.h"

#include "base/error.h"
#include "reference/evaluate.h"

namespace conrod::tools {
namespace {

/// A picture's channels and sides, or the length of a text.
int64_t common_size(const ir::Dims& shape, int axis) {
  if (shape.size() < 4) return 128;
  const bool channels_last = shape.back().is_constant();
  return axis == 1 && !channels_last ? 3 : 224;
}

Shape choose_shape(const engine::Port& port, const engine::Shapes& shapes, ir::Binding& binding) {
  if (shapes.contains(port.name)) return shapes.at(port.name);
  CONROD_CHECK(port.type.is_tensor(),
               "cannot make up input {}, which is {}\n  give it with --input, or give its --shape",
               in_quotes(port.name), port);
  for (int axis = 0; axis < port.type.rank(); ++axis) {
    if (const std::string* symbol = port.type.shape[axis].symbol_name()) {
      binding.try_emplace(*symbol, common_size(port.type.shape, axis));
    }
  }
  return ir::evaluate(port.type.shape, binding);
}

Tensor seeded_tensor(DType dtype, const Shape& shape, uint64_t& state) {
  if (dtype == DType::String) return {dtype, shape};
  const Tensor floats(DType::Float32, shape);
  const bool is_byte = dtype == DType::UInt8 || dtype == DType::Int8;
  const float lowest = dtype == DType::Int8 ? -128 : 0;
  for (float& value : floats.values<float>()) {
    state = state * 6364136223846793005U + 1442695040888963407U;  // Knuth's generator
    if (is_byte) {
      value = lowest + static_cast<float>(state >> 56U);
    } else {
      value = is_float(dtype) ? static_cast<float>(state >> 40U) * 0x1p-24F : 1;
    }
  }
  return reference::convert(floats, dtype);
}

}  // namespace

Data seeded_inputs(const engine::Signature& signature, const engine::Shapes& shapes) {
  ir::Binding binding = signature.guess(shapes);
  uint64_t state = 1;
  Data inputs;
  for (const engine::Port& port : signature.inputs()) {
    Datum& input = inputs.emplace_back();
    if (port.declared.optional && !shapes.contains(port.name)) continue;
    const Shape shape = choose_shape(port, shapes, binding);
    const Tensor tensor = seeded_tensor(port.dtype().value_or(DType::Float32), shape, state);
    input = port.declared.sequence ? Datum(Sequence{tensor}) : tensor;
  }
  return inputs;
}

}  // namespace conrod::tools
