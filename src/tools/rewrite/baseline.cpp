#include "tools/rewrite/baseline.h"

#include "base/error.h"
#include "base/report.h"
#include "reference/evaluate.h"
#include "tools/present.h"
#include "tools/rewrite/draft.h"

namespace conrod::tools::rewrite {
namespace {

/// Another size for each free dimension. The first free side of a picture shrinks and the second
/// does not, since models branch on which is longer.
engine::Shapes other_shapes(const engine::Signature& signature, const engine::Shapes& first) {
  constexpr int64_t kStep = 32;
  ir::Binding binding = signature.bind(first);
  int64_t sides = 0;
  for (auto& [symbol, size] : binding) {
    size = size <= kStep ? (size == 1 ? 2 : size) : size + (++sides % 2 == 1 ? -kStep : kStep);
  }
  engine::Shapes shapes = first;
  for (const engine::Port& port : signature.inputs()) {
    if (port.type.is_tensor()) shapes[port.name] = ir::evaluate(port.type.shape, binding);
  }
  return shapes;
}

bool draws_random_numbers(const onnx::Model& model) {
  bool found = false;
  const auto look = [&](const onnx::Node& node) {
    found |= node.op_type.starts_with("Random") || is_any(node, {"Bernoulli", "Multinomial"}) ||
             (is(node, "Dropout") && node.inputs.size() > 2);
  };
  onnx::for_each_node(model.graph, look);
  for (const onnx::Function& function : model.functions) {
    onnx::for_each_node({.nodes = function.nodes}, look);
  }
  return found;
}

Data converted(Data inputs, const engine::Signature& signature) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&inputs[i]);
    const std::optional<DType> dtype = signature.inputs()[i].dtype();
    if (tensor != nullptr && dtype && dtype != tensor->dtype()) {
      *tensor = reference::convert(*tensor, *dtype);
    }
  }
  return inputs;
}

}  // namespace

Baseline::Baseline(const onnx::Model& model, const engine::Placement& placement,
                   const std::vector<engine::Shapes>& shapes, std::optional<Data> given)
    : placement_(placement), is_random_(model.graph.outputs.size(), false) {
  const engine::Engine engine = plain_engine(model, placement);
  for (const engine::Shapes& some : shapes) engine.signature().bind(some);
  if (given) add(engine, std::move(*given));
  add_made_up(engine, shapes);
  find_empty_outputs(engine.signature());
  if (draws_random_numbers(model)) find_random_outputs(engine);
}

void Baseline::add(const engine::Engine& engine, Data inputs) {
  progress("running the original", std::ssize(runs_), 0);
  Data outputs = engine.run(inputs);
  remarks_.push_back("compared on " + (inputs.empty()
                                           ? "no inputs"
                                           : list_types(engine.signature().inputs(), inputs)));
  runs_.push_back({std::move(inputs), std::move(outputs)});
}

void Baseline::add_made_up(const engine::Engine& engine,
                           const std::vector<engine::Shapes>& shapes) {
  const engine::Signature& signature = engine.signature();
  // A model need not take every size, or made-up numbers.
  std::string failure;
  const auto attempt = [&](const engine::Shapes& some) {
    try {
      add(engine, made_up_inputs(signature, some));
    } catch (const Error& error) {
      failure = error.what();
    }
  };
  for (const engine::Shapes& some : shapes) attempt(some);
  if (shapes.empty() && runs_.empty()) attempt({});
  CONROD_CHECK(!runs_.empty(),
               "the model does not run on made-up inputs, so nothing can be compared with it\n"
               "  {}\n  give inputs that it takes with --input, or their shapes with --shape",
               failure);
  if (!shapes.empty()) return;
  const engine::Shapes first = shapes_in(signature, runs_[0].inputs);
  if (const engine::Shapes second = other_shapes(signature, first); second != first)
    attempt(second);
}

/// A detector may find nothing in noise.
void Baseline::find_empty_outputs(const engine::Signature& signature) {
  for (size_t i = 0; i < signature.outputs().size(); ++i) {
    const auto is_empty = [&](const Run& run) {
      const auto* tensor = std::get_if<Tensor>(&run.outputs[i]);
      return tensor != nullptr && tensor->count() == 0;
    };
    if (!std::ranges::all_of(runs_, is_empty)) continue;
    remarks_.push_back(
        fmt::format("the output {} was empty, so only its shape was compared: give real inputs",
                    in_quotes(signature.outputs()[i].name)));
  }
}

void Baseline::find_random_outputs(const engine::Engine& engine) {
  constexpr int kDraws = 16;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Data again = engine.run(runs_[0].inputs);
    for (size_t i = 0; i < again.size(); ++i) {
      Agreement agreement;
      agreement.add("", again[i], runs_[0].outputs[i]);
      if (agreement.breach.empty() || is_random_[i]) continue;
      is_random_[i] = true;
      remarks_.push_back(fmt::format("the output {} is random, so its numbers were not compared",
                                     in_quotes(engine.signature().outputs()[i].name)));
    }
  }
}

Agreement Baseline::compare(const onnx::Model& other) const {
  const engine::Engine engine = plain_engine(other, placement_);
  Agreement agreement;
  for (const Run& run : runs_) {
    progress("running the result", &run - runs_.data(), std::ssize(runs_));
    const Data outputs = engine.run(converted(run.inputs, engine.signature()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!is_random_[i]) agreement.add(other.graph.outputs[i].name, outputs[i], run.outputs[i]);
    }
  }
  return agreement;
}

Data Baseline::inputs_for(const engine::Signature& signature) const {
  return converted(runs_[0].inputs, signature);
}

}  // namespace conrod::tools::rewrite
