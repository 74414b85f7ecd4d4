#include "lower/stacked.h"

#include "lower/call.h"
#include "lower/sequence.h"
#include "reference/fold.h"
#include "reference/interpreter.h"

namespace conrod::lower {

Tensor empty_stack(const onnx::Type& declared) {
  Shape shape = {0};
  for (const onnx::Dimension& dim : declared.shape.value_or(std::vector<onnx::Dimension>())) {
    shape.push_back(dim.size.value_or(0));
  }
  return {declared.dtype.value_or(DType::Float32), shape};
}

Expr typed_when_empty(Expr stacked, const onnx::Type& declared) {
  if (stacked.type().is_tensor()) return stacked;
  const auto work = [declared](const Data& inputs, const ir::Binding&) {
    return as_tensor(inputs[0]).shape() == Shape{0} ? Data{empty_stack(declared)} : inputs;
  };
  return host(*stacked.builder, "type stack", {stacked}, {ir::Type::opaque()}, work)[0];
}

Expr with_trips_along(Expr stacked, int64_t axis, bool backward) {
  if (axis == 0 && !backward) return stacked;
  if (stacked.type().is_tensor()) {
    return move_axis(backward ? reverse(stacked, 0) : stacked, 0,
                     checked_axis(axis, stacked.rank()));
  }
  const auto work = [=](const Data& inputs, const ir::Binding&) {
    ir::Graph graph;
    ir::Builder builder(graph, reference::fold);
    const Expr typed(builder, builder.input(ir::Type::of(as_tensor(inputs[0]))));
    graph.outputs = {with_trips_along(typed, axis, backward)};
    return reference::Interpreter().run(graph, inputs);
  };
  return host(*stacked.builder, "arrange stack", {stacked}, {ir::Type::opaque()}, work)[0];
}

}  // namespace conrod::lower
