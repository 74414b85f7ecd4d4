#include "lower/deferred.h"

#include "base/bytes.h"
#include "base/limits.h"
#include "lower/sequence.h"
#include "reference/fold.h"
#include "reference/fold_later.h"

namespace conrod::lower {
namespace {

std::string describe_datum(const Datum& datum) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) return to_string(*tensor);
  const auto* sequence = std::get_if<Sequence>(&datum);
  return sequence != nullptr ? fmt::format("({})", join(*sequence, " ")) : "nothing";
}

std::string describe_elements(const Tensor& tensor) {
  if (tensor.dtype() != DType::String) return digest(tensor.bytes());
  return join(tensor.values<std::string>(), " ", digest);
}

/// Adds an input, and gives it with all that `datum` shows of its type.
Expr admit(ir::Builder& builder, const Datum& datum) {
  if (const auto* tensor = std::get_if<Tensor>(&datum)) {
    return {builder, builder.input(ir::Type::of(*tensor))};
  }
  const Expr input(builder, builder.input(ir::Type::opaque()));
  const auto* sequence = std::get_if<Sequence>(&datum);
  if (sequence == nullptr) return nothing(builder);
  std::vector<ir::Type> types;
  for (const Tensor& item : *sequence) types.push_back(ir::Type::of(item));
  const auto unpack = [](const Data& inputs, const ir::Binding&) {
    return Data(as_sequence(inputs[0]).begin(), as_sequence(inputs[0]).end());
  };
  return sequence_of(builder, host(builder, "items", {input}, types, unpack));
}

/// The values that `steps` read other than as a sequence to add to. A sequence that only grows is
/// passed on unopened, or each trip of its loop would need a graph of its own.
std::unordered_set<std::string> opened_by(Context& context, const Steps& steps) {
  std::unordered_set<std::string> opened;
  for (const Step& step : steps) {
    const std::vector<std::string> names = context.reads(*step.node);
    const bool grows = step.node->op_type == "SequenceInsert" && step.node->domain.empty();
    opened.insert(names.begin() + (grows && !names.empty() ? 1 : 0), names.end());
  }
  return opened;
}

/// Lowers its nodes for the exact shapes of its inputs, with the inspected ones as constants.
struct NodeRegion : ir::Region {
  std::shared_ptr<const onnx::Model> model;
  std::shared_ptr<const Frame> frame;
  ir::Ledger allowance;
  Steps steps;
  std::vector<std::string> inputs;
  std::vector<int> inspected;
  /// For each input, whether the graph depends on its type.
  std::vector<bool> opened;
  /// With no tensor for an input that a function's caller left out.
  std::map<std::string, std::optional<Tensor>> constants;
  std::vector<std::string> outputs;

  std::vector<int> inspected_inputs() const override { return inspected; }

  std::string key(const Data& data) const override {
    std::string text;
    for (size_t i = 0; i < data.size(); ++i) text += opened[i] ? describe_datum(data[i]) + " " : "";
    for (const int input : inspected) text += " " + describe_elements(as_tensor(data[input]));
    return text;
  }

  ir::Graph lower(const Data& data) const override {
    ir::Graph graph;
    ir::Builder builder(graph, reference::fold);
    Context context(model);
    graph.ledger() = allowance;
    Scope scope(context, builder, frame);
    for (size_t i = 0; i < inputs.size(); ++i) {
      scope.bind(inputs[i], opened[i] ? admit(builder, data[i])
                                      : Expr(builder, builder.input(ir::Type::opaque())));
    }
    for (const int input : inspected) {
      scope.bind(inputs[input], constant(builder, as_tensor(data[input]).clone()));
    }
    for (const auto& [name, tensor] : constants) {
      scope.bind(name, tensor ? constant(builder, *tensor) : Expr());
    }
    graph.outputs = values_of(scope.run(steps, outputs));
    graph.remove_dead_nodes();
    return graph;
  }
};

}  // namespace

void defer(Scope& scope, const Remainder& remainder, const std::vector<std::string>& results) {
  auto region = std::make_shared<NodeRegion>();
  region->model = scope.context().model();
  Frame frame = scope.frame();
  CONROD_CHECK(++frame.deferrals <= limits::kNesting,
               "more than {} nodes in a row must each wait for the one before to be lowered\n"
               "  give axes, shapes and the like as constants",
               limits::kNesting);
  region->frame = std::make_shared<Frame>(std::move(frame));
  const ir::Ledger& ledger = scope.builder().graph().ledger();
  region->allowance = {.most_operations = ledger.most_operations,
                       .weight_bytes = ledger.weight_bytes};
  region->steps = remainder.steps;

  Exprs arguments;
  const std::unordered_set<std::string> opened = opened_by(scope.context(), remainder.steps);
  std::unordered_set<std::string> seen = remainder.outputs;
  for (const Step& step : remainder.steps) {
    for (const std::string& name : scope.context().reads(*step.node)) {
      if (!seen.insert(name).second) continue;
      const Expr value = scope.lookup(name);
      reference::fold_now(scope.builder().graph(), value);
      if (!value || value.constant() != nullptr) {
        region->constants[name] = value ? std::optional(*value.constant()) : std::nullopt;
        continue;
      }
      if (remainder.inspected.contains(name) || value.from<op::Sizes>() != nullptr) {
        region->inspected.push_back(static_cast<int>(arguments.size()));
      }
      region->inputs.push_back(name);
      region->opened.push_back(opened.contains(name));
      arguments.push_back(value);
    }
  }
  for (const std::string& name : results) {
    if (remainder.outputs.contains(name)) region->outputs.push_back(name);
  }

  scope.builder().set_origins({remainder.steps[0].source});
  const op::Deferred deferred{region, std::vector(region->outputs.size(), ir::Type::opaque())};
  const Exprs values = add(scope.builder(), deferred, arguments);
  for (size_t i = 0; i < values.size(); ++i) scope.bind(region->outputs[i], values[i]);
}

}  // namespace conrod::lower
