#include "engine/signature.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace conrod::engine {
namespace {

int index_of(const std::vector<Port>& ports, std::string_view name, std::string_view role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return static_cast<int>(found - ports.begin());
  const std::string real = join(
      ports, ", ", [](const Port& port) { return in_quotes(port.name) + " " + to_string(port); });
  fail("the model has no {} {}\n  its {}s: {}", role, in_quotes(name), role,
       ports.empty() ? "none" : real);
}

[[noreturn]] void refuse(const Port& port, std::string_view problem, const std::string& given,
                         std::string_view remedy) {
  fail("input {} {}\n  expected: {}\n  given:    {}\n  {}", in_quotes(port.name), problem, port,
       given, remedy);
}

/// `given` is called only to word an error.
void check_shape(const Port& port, const Shape& shape, FunctionRef<std::string()> given) {
  if (!port.type.is_tensor()) return;
  const ir::Dims& dims = port.type.shape;
  if (shape.size() != dims.size()) {
    refuse(port, "has the wrong shape", given(),
           fmt::format("the model takes rank {}, not {}", dims.size(), shape.size()));
  }
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const auto [low, high] = dims[axis].bounds();
    if (shape[axis] >= low && shape[axis] <= high) continue;
    refuse(port, "has the wrong shape", given(),
           low == high ? fmt::format("the model fixes axis {} at {}", axis, low)
                       : fmt::format("axis {} must be from {} to {}", axis, low, high));
  }
}

void check_tensor(const Port& port, const Tensor& tensor) {
  if (const DType dtype = port.dtype().value_or(tensor.dtype()); dtype != tensor.dtype()) {
    refuse(port, "has the wrong type", to_string(tensor), fmt::format("convert it to {}", dtype));
  }
  check_shape(port, tensor.shape(), [&] { return to_string(tensor); });
}

void check_datum(const Port& port, const Datum& datum) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) {
    if (port.declared.sequence) {
      refuse(port, "must be a sequence", to_string(*tensor), "give a list of arrays");
    }
    check_tensor(port, *tensor);
  } else if (const auto* sequence = std::get_if<Sequence>(&datum)) {
    if (!port.declared.sequence) refuse(port, "must be a tensor", "a sequence", "give one array");
    for (const Tensor& item : *sequence) check_tensor(port, item);
  } else {
    CONROD_CHECK(port.declared.optional, "input {} is missing\n  expected: {}",
                 in_quotes(port.name), port);
  }
}

/// Calls `visit(input, axis, symbol)` for each free axis of `ports`.
void for_each_free_axis(const std::vector<Port>& ports,
                        FunctionRef<void(int, int, const std::string&)> visit) {
  for (int input = 0; input < std::ssize(ports); ++input) {
    const ir::Type& type = ports[input].type;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (const std::string* symbol = type.shape[axis].symbol_name()) visit(input, axis, *symbol);
    }
  }
}

}  // namespace

std::string to_string(const Port& port) {
  return printable(port.type.is_tensor() ? to_string(port.type) : to_string(port.declared));
}

Signature::Signature(const onnx::Model& model, const lower::Lowered& lowered)
    : metadata_(model.metadata) {
  for (size_t i = 0; i < lowered.inputs.size(); ++i) {
    const auto& [name, declared, extras] = lowered.inputs[i];
    inputs_.push_back({name, declared, lowered.graph.inputs.at(i).type()});
  }
  for (size_t i = 0; i < model.graph.outputs.size(); ++i) {
    const auto& [name, declared, extras] = model.graph.outputs[i];
    outputs_.push_back({name, declared, lowered.graph.outputs.at(i).type()});
  }
  for (const onnx::ValueInfo& listed : model.graph.inputs) weights_.insert(listed.name);
  for (const Port& input : inputs_) weights_.erase(input.name);

  std::map<std::string, std::pair<int, int>> seen;
  for_each_free_axis(inputs_, [&](int input, int axis, const std::string& symbol) {
    const auto [earlier, is_new] = seen.try_emplace(symbol, input, axis);
    if (!is_new) ties_.push_back({input, axis, earlier->second.first, earlier->second.second});
  });
}

int Signature::input_index(std::string_view name) const {
  CONROD_CHECK(!weights_.contains(name),
               "{} has a value in the model, so it is a constant and not an input\n"
               "  leave it out, or remove its initializer from the model",
               in_quotes(name));
  return index_of(inputs_, name, "input");
}

int Signature::output_index(std::string_view name) const {
  return index_of(outputs_, name, "output");
}

void Signature::check(const Data& inputs) const {
  CONROD_CHECK(inputs.size() == inputs_.size(), "the model takes {} inputs, not {}", inputs_.size(),
               inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) check_datum(inputs_[i], inputs[i]);
  for (const Tie& tie : ties_) {
    check_tie(tie, std::get<Tensor>(inputs[tie.input]).shape(),
              std::get<Tensor>(inputs[tie.first_input]).shape());
  }
}

void Signature::check_tie(const Tie& tie, const Shape& shape, const Shape& first_shape) const {
  if (shape[tie.axis] == first_shape[tie.first_axis]) return;
  const Port& port = inputs_[tie.input];
  refuse(port, "has the wrong shape", fmt::format("[{}]", join(shape, ",")),
         fmt::format("{} is {} here, but {} at axis {} of input {}: make them equal",
                     in_quotes(to_string(port.type.shape[tie.axis])), shape[tie.axis],
                     first_shape[tie.first_axis], tie.first_axis,
                     in_quotes(inputs_[tie.first_input].name)));
}

ir::Binding Signature::bind(const Shapes& shapes) const {
  for (const auto& entry : shapes) {
    check_shape(inputs_[input_index(entry.first)], entry.second,
                [&] { return fmt::format("[{}]", join(entry.second, ",")); });
  }
  ir::Binding binding;
  std::map<std::string, std::pair<int, int>> seen;
  for_each_free_axis(inputs_, [&](int input, int axis, const std::string& symbol) {
    const auto given = shapes.find(inputs_[input].name);
    if (given == shapes.end()) return;
    const auto [first_input, first_axis] = seen.try_emplace(symbol, input, axis).first->second;
    check_tie({input, axis, first_input, first_axis}, given->second,
              shapes.at(inputs_[first_input].name));
    binding[symbol] = given->second[axis];
  });
  return binding;
}

ir::Binding Signature::guess(const Shapes& shapes) const {
  ir::Binding binding = bind(shapes);
  for_each_free_axis(inputs_, [&](int input, int axis, const std::string& symbol) {
    for (const auto& [name, shape] : shapes) {
      const bool alike = std::ssize(shape) == inputs_[input].type.rank();
      if (alike || (axis == 0 && !shape.empty())) binding.try_emplace(symbol, shape[axis]);
    }
    if (axis == 0) binding.try_emplace(symbol, 1);
  });
  return binding;
}

std::vector<std::string> Signature::unbound(const ir::Binding& binding) const {
  ir::Symbols symbols;
  for_each_free_axis(inputs_, [&](int, int, const std::string& symbol) {
    if (!binding.contains(symbol)) symbols.insert(symbol);
  });
  return {symbols.begin(), symbols.end()};
}

}  // namespace conrod::engine
