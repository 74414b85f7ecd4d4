#include "tools/verify/as_written.h"

#include "base/report.h"
#include "reference/interpreter.h"

namespace conrod::tools {
namespace {

class Observer final : public reference::Interpreter {
 public:
  using See = FunctionRef<void(const ir::Node&, const Data&)>;
  explicit Observer(See see) : see_(see) {}

 protected:
  Data evaluate(const ir::Node& node, const Data& inputs, const ir::Binding& binding) override {
    check_interrupt();
    Data results = Interpreter::evaluate(node, inputs, binding);
    see_(node, results);
    return results;
  }

 private:
  See see_;
};

}  // namespace

AsWritten::AsWritten(lower::Analysis analysis) : analysis_(std::move(analysis)) {
  for (const auto& [name, fact] : analysis_.facts.tensors) {
    if (fact.value && !fact.constant) names_.insert({fact.value.node, {fact.value.index, name}});
  }
  ir::Graph& lowered = analysis_.lowered.graph;
  lowered.remove_dead_nodes();
  decltype(names_) live;
  for (const ir::Node& node : lowered.nodes) {
    while (auto entry = names_.extract(&node)) live.insert(std::move(entry));
  }
  names_ = std::move(live);
}

AsWritten::AsWritten(onnx::Model model)
    : AsWritten(lower::analyse(std::make_shared<onnx::Model>(std::move(model)))) {}

Data AsWritten::run(const Data& inputs) const {
  return run(inputs, [](const std::string&, const Tensor&) {});
}

Data AsWritten::run(const Data& inputs, Visit visit) const {
  const auto see = [&](const ir::Node& node, const Data& results) {
    for (auto [entry, end] = names_.equal_range(&node); entry != end; ++entry) {
      const auto& [index, name] = entry->second;
      if (const auto* tensor = std::get_if<Tensor>(&results.at(index))) visit(name, *tensor);
    }
  };
  for (size_t i = 0; i < inputs.size(); ++i) see(*graph().inputs.at(i).node, {inputs[i]});
  return Observer(see).run(graph(), inputs);
}

}  // namespace conrod::tools
