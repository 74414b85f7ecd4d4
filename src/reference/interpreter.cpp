#include "reference/interpreter.h"

#include <utility>

#include "base/error.h"
#include "base/report.h"
#include "ir/infer.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "reference/into_spares.h"

namespace conrod::reference {
namespace {

namespace op = ir::op;

/// Runs `work`, and gives its errors the origins of `node`.
template <class Work>
decltype(auto) on_behalf_of(const ir::Node& node, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (node.origins.empty()) throw;
    ir::fail_at(node.origins, error.what());
  }
}

const Tensor& as_tensor(const Datum& datum) {
  const auto* tensor = std::get_if<Tensor>(&datum);
  CONROD_CHECK(tensor != nullptr, "a sequence or an empty optional is given in place of a tensor");
  return *tensor;
}

bool defines(const ir::Node& node, const ir::Dim& dim) {
  return dim.symbol_name() != nullptr && std::ranges::count(node.defines, *dim.symbol_name()) > 0;
}

/// Binds the symbols that first appear in a node's types, from the shapes that it really gave.
void bind_shapes(const Frame::Slot& slot, Frame& frame) {
  const ir::Node& node = *slot.node;
  for (size_t i = 0; i < slot.results.size(); ++i) {
    const ir::Type& type = node.types[i];
    if (!type.is_tensor()) continue;
    const Tensor& tensor = as_tensor(slot.results[i]);
    CONROD_CHECK(tensor.rank() == type.rank(), "{} is given where {} is expected", tensor, type);
    for (int axis = 0; axis < type.rank(); ++axis) {
      const std::string* name = type.shape[axis].symbol_name();
      if (name == nullptr) continue;
      if (!frame.binding().contains(*name) || defines(node, type.shape[axis]))
        frame.bind(*name, tensor.shape()[axis]);
    }
  }
}

/// An element of a host tensor, as `convert` to Int64 would give it.
int64_t integer_at(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  const DType wide = wide_type(dtype);
  alignas(double) std::array<std::byte, sizeof(double)> widened{};
  widen(dtype, tensor.data<char>() + index * size_of(dtype), widened.data(), 1);
  int64_t value = 0;
  narrow(wide, widened.data(), DType::Int64, &value, 1);
  return value;
}

void bind_values(const ir::Dims& symbols, const Tensor& values, Frame& frame) {
  for (int64_t i = 0; i < std::ssize(symbols); ++i) {
    const int64_t value = integer_at(values, i);
    const ir::Interval bounds = symbols[i].bounds();
    CONROD_CHECK(value >= bounds.low && value <= bounds.high,
                 "it is given {} where a number from {} to {} is needed", value, bounds.low,
                 bounds.high);
    if (const std::string* name = symbols[i].symbol_name()) frame.bind(*name, value);
  }
}

void check_requirement(const op::Require& fact, const ir::Binding& binding) {
  const int64_t a = fact.a.evaluate(binding);
  const int64_t b = fact.b.evaluate(binding);
  try {
    ir::settle({a, fact.relation, b});  // a copy of the message would allocate
  } catch (const Error&) {
    throw Error(ir::with_sizes(fact.message, a, b));
  }
}

/// Starts a run of `frame`. `give` puts each of its `count` inputs in its place.
void enter(Frame& frame, const ir::Binding& outer, size_t count,
           FunctionRef<void(size_t input, Datum& place)> give) {
  CONROD_CHECK(count == frame.inputs().size(), "a graph of {} inputs is given {}",
               frame.inputs().size(), count);
  frame.reset_binding(outer);
  for (size_t i = 0; i < count; ++i) {
    Frame::Slot& slot = *frame.inputs()[i];
    give(i, slot.results[0]);
    on_behalf_of(*slot.node, [&] { bind_shapes(slot, frame); });
    frame.keep_results(slot);
  }
}

/// Makes `datum` a tensor that has one element on `rank` axes.
template <class T>
void set_single(Datum& datum, T value, int rank, Frame& frame, Frame::Slot& slot) {
  slot.shape.assign(rank, 1);
  Tensor& tensor = tensor_in(datum);
  frame.spares().lend(dtype_of<T>(), slot.shape, tensor);
  *tensor.data<T>() = value;
}

/// Gives a loop's result `index`, which stacks its trips.
void finish_stack(Trips& trips, size_t index, Frame& frame, Frame::Slot& slot) {
  Tensor& stack = tensor_in(slot.results[index]);
  if (!trips.empty()) return trips.finish(frame.spares(), stack);
  const ir::Type& type = slot.node->op.as<op::Loop>()->results[index];
  slot.shape.assign(1, 0);
  for (int axis = 1; axis < type.rank(); ++axis) {
    const ir::Dim& dim = type.shape[axis];
    slot.shape.push_back(defines(*slot.node, dim) ? 0 : dim.evaluate(frame.binding()));
  }
  frame.spares().lend(type.dtype, slot.shape, stack);
}

}  // namespace

Data Interpreter::run(const ir::Graph& graph, Data inputs, const ir::Binding& binding) {
  Spares spares;
  Frame frame(graph, spares, Frame::Sizes::Recomputed);
  enter(frame, binding, inputs.size(), [&](size_t i, Datum& place) { place.swap(inputs[i]); });
  Data outputs;
  walk(frame, outputs);
  return outputs;
}

void Interpreter::run(Frame& frame, const Data& inputs, Data& outputs) {
  enter(frame, {}, inputs.size(), [&](size_t i, Datum& place) { place = inputs[i]; });
  walk(frame, outputs);
}

void Interpreter::walk(Frame& frame, Data& outputs) {
  for (Frame::Slot& slot : frame.slots()) {
    const ir::Node& node = *slot.node;
    if (node.op.is<op::Input>() || frame.remembers(slot)) continue;
    Frame::fetch_arguments(slot);
    run_node(frame, slot);
    if (slot.results.size() != node.types.size()) {
      ir::fail_at(node.origins, fmt::format("it gave {} results, not {}", slot.results.size(),
                                            node.types.size()));
    }
    if (!node.defines.empty()) on_behalf_of(node, [&] { bind_shapes(slot, frame); });
    frame.keep_results(slot);
  }
  frame.fetch_outputs(outputs);
}

void Interpreter::run_node(Frame& frame, Frame::Slot& slot) {
  const ir::Node& node = *slot.node;
  Data& inputs = slot.arguments;
  if (const auto* fact = node.op.as<op::Require>()) {
    on_behalf_of(node, [&] { check_requirement(*fact, frame.binding()); });
  } else if (const auto* read = node.op.as<op::ReadSizes>()) {
    Datum room;
    on_behalf_of(node, [&] { bind_values(read->symbols, on_host(inputs[0], room), frame); });
  } else if (const auto* branch = node.op.as<op::If>()) {
    Frame& taken = read_scalar(node, inputs[0]) != 0 ? frame.inner(slot, 0, *branch->then_branch)
                                                     : frame.inner(slot, 1, *branch->else_branch);
    enter(taken, frame.binding(), inputs.size() - 1,
          [&](size_t i, Datum& place) { hand_over(inputs[i + 1], place); });
    walk(taken, slot.results);
  } else if (node.op.is<op::Loop>()) {
    run_loop(frame, slot);
  } else if (const auto* deferred = node.op.as<op::Deferred>()) {
    for (const int i : deferred->region->inspected_inputs()) inputs[i] = to_host(inputs[i]);
    slot.results = run_deferred(*deferred, std::exchange(inputs, {}));
  } else {
    computing_ = frame.is_lasting() ? &slot : nullptr;
    spares_ = slot.is_remembered ? &slot.own_spares : &frame.spares();
    on_behalf_of(node, [&] { compute(node, inputs, frame.binding(), slot.results); });
    computing_ = nullptr;
  }
}

void Interpreter::run_loop(Frame& frame, Frame::Slot& slot) {
  const ir::Node& node = *slot.node;
  const op::Loop& loop = *node.op.as<op::Loop>();
  Frame& body = frame.inner(slot, 0, *loop.body);
  Data& inputs = slot.arguments;
  Data& outputs = slot.trip_results;
  const int64_t limit = read_scalar(node, inputs[0]);
  bool proceed = read_scalar(node, inputs[1]) != 0;
  set_single(inputs[1], true, loop.body->inputs[1].rank(), frame, slot);
  slot.stacks.resize(loop.results.size() - loop.carried);
  for (int64_t trip = 0; proceed && trip < limit; ++trip) {
    check_interrupt();
    set_single(inputs[0], trip, 0, frame, slot);
    // Copying a carried sequence would cost as much as its length, on every trip.
    enter(body, frame.binding(), inputs.size(), [&](size_t i, Datum& place) {
      const bool is_carried = i >= 2 && i < 2 + loop.carried;
      is_carried ? hand_over(inputs[i], place) : void(place = inputs[i]);
    });
    walk(body, outputs);
    proceed = read_scalar(node, outputs[0]) != 0;
    for (int i = 0; i < loop.carried; ++i) hand_over(outputs[1 + i], inputs[2 + i]);
    for (size_t i = 0; i < slot.stacks.size(); ++i) {
      Datum room;
      on_behalf_of(node, [&] {
        slot.stacks[i].add(on_host(outputs[1 + loop.carried + i], room), limit, frame.spares());
      });
    }
    release(outputs);
  }
  for (int i = 0; i < loop.carried; ++i) hand_over(inputs[2 + i], slot.results[i]);
  for (size_t i = 0; i < slot.stacks.size(); ++i) {
    on_behalf_of(node, [&] { finish_stack(slot.stacks[i], loop.carried + i, frame, slot); });
  }
}

const Tensor& Interpreter::on_host(const Datum& datum, Datum& room) {
  const Tensor& tensor = as_tensor(datum);
  return tensor.device().is_cpu() ? tensor : as_tensor(room = to_host(datum));
}

int64_t Interpreter::read_scalar(const ir::Node& node, const Datum& datum) {
  return on_behalf_of(node, [&] {
    Datum room;
    const Tensor& tensor = on_host(datum, room);
    CONROD_CHECK(tensor.count() == 1, "a condition or a trip limit has {} elements, not 1",
                 tensor.count());
    return integer_at(tensor, 0);
  });
}

void Interpreter::compute(const ir::Node& node, const Data& inputs, const ir::Binding& binding,
                          Data& results) {
  results = evaluate(node, inputs, binding);
}

Data Interpreter::evaluate(const ir::Node& node, const Data& inputs, const ir::Binding& binding) {
  Frame::Slot* slot = std::exchange(computing_, nullptr);
  if (slot != nullptr && slot->node == &node && slot->results.size() == 1 &&
      evaluate_into_spare(node.op, inputs, binding, *spares_, slot->shape,
                          tensor_in(slot->results[0]))) {
    return std::move(slot->results);  // `compute` moves them back, so their room is kept
  }
  Data copies;
  copies.reserve(inputs.size());
  for (const Datum& input : inputs) copies.push_back(to_host(input));
  return reference::evaluate(node.op, copies, binding);
}

Data Interpreter::run_deferred(const op::Deferred& op, Data inputs) {
  const ir::Graph graph = op.region->lower(inputs);
  return run(graph, std::move(inputs));
}

}  // namespace conrod::reference
