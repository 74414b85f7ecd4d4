#include "lower/lower.h"

#include "lower/allowance.h"
#include "lower/analysis.h"
#include "lower/registry.h"
#include "lower/scope.h"
#include "reference/fold.h"
#include "reference/fold_later.h"

namespace conrod::lower {
namespace {

Expr add_input(ir::Builder& builder, const onnx::ValueInfo& input, ir::Symbols& bound) {
  const onnx::Type& declared = input.type;
  if (declared.optional || declared.sequence || !declared.dtype || !declared.shape) {
    return {builder, builder.input(ir::Type::opaque())};
  }
  ir::Type type{*declared.dtype};
  std::vector<std::string> defines;
  for (const onnx::Dimension& dim : *declared.shape) {
    if (dim.size) {
      type.shape.emplace_back(*dim.size);
      continue;
    }
    const std::string name =
        is_real_name(dim.name) ? dim.name : fmt::format("{}.{}", input.name, type.rank());
    type.shape.push_back(Dim::symbol(name));
    if (bound.insert(name).second) defines.push_back(name);
  }
  try {
    return {builder, builder.input(type, std::move(defines))};
  } catch (const Error& error) {
    fail("the input {}: {}", in_quotes(input.name), error.what());
  }
}

int64_t default_opset(const onnx::Model& model) {
  const auto found = model.opsets.find("");
  const int64_t opset = found != model.opsets.end() ? found->second : kNewestOpset;
  CONROD_CHECK(opset <= kNewestOpset,
               "the model uses opset {}, and the newest that this release knows is {}\n"
               "  export it with an older opset",
               opset, kNewestOpset);
  return opset;
}

std::vector<onnx::ValueInfo> real_inputs(const onnx::Graph& graph) {
  std::unordered_set<std::string_view> taken;
  for (const onnx::Initializer& initializer : graph.initializers) taken.insert(initializer.name);
  std::vector<onnx::ValueInfo> inputs;
  for (const onnx::ValueInfo& input : graph.inputs) {
    if (taken.insert(input.name).second) inputs.push_back(input);
  }
  return inputs;
}

bool contradicts(const onnx::Type& declared, const ir::Type& actual) {
  if (!actual.is_tensor()) return false;
  if (declared.dtype.value_or(actual.dtype) != actual.dtype) return true;
  // Editors write an empty shape for an unknown one.
  if (!declared.shape || declared.shape->empty()) return false;
  return !std::ranges::equal(*declared.shape, actual.shape,
                             [](const onnx::Dimension& a, const Dim& b) {
                               return !a.size || !b.is_constant() || b == *a.size;
                             });
}

/// Declared types never steer the lowering, since edits leave them stale.
void compare_outputs(Context& context, const ir::Graph& graph) {
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const onnx::ValueInfo& declared = context.model()->graph.outputs[i];
    if (!contradicts(declared.type, graph.outputs[i].type())) continue;
    context.tolerate(fmt::format("the output {} is declared {} but is {}", in_quotes(declared.name),
                                 declared.type, graph.outputs[i].type()));
  }
}

/// Leaves the graph without outputs if `context` has recorded what stopped it.
void lower_into(Lowered& lowered, Context& context, Facts* facts) {
  const onnx::Graph& graph = context.model()->graph;
  CONROD_CHECK(!graph.outputs.empty(),
               "the model has no outputs\n  mark the tensors that you want as the graph's outputs");
  set_allowance(context, lowered.graph);
  lowered.inputs = real_inputs(graph);
  // Facts hold the elements of every constant, so there nothing is gained by waiting.
  ir::Builder builder(lowered.graph, facts != nullptr ? reference::fold : reference::fold_later);
  Scope scope(context, builder, std::make_shared<Frame>(Frame{default_opset(*context.model())}),
              facts);
  ir::Symbols bound;
  for (const onnx::ValueInfo& input : lowered.inputs) {
    scope.bind(input.name, add_input(builder, input, bound));
  }
  try {
    lowered.graph.outputs = values_of(scope.run(graph));
  } catch (const Unsupported&) {
    return;
  }
  compare_outputs(context, lowered.graph);
}

Lowered lower_whole(Context& context) {
  Lowered lowered{ir::Graph()};
  lower_into(lowered, context, nullptr);
  if (context.has_refusals()) context.report_refusals();
  CONROD_CHECK(context.defect.empty(), "{}", context.defect);
  lowered.graph.remove_dead_nodes();
  return lowered;
}

}  // namespace

bool is_real_name(const std::string& name) {
  return !name.empty() && name != "?" && name != "None" && name != "-1" && name != "*" &&
         name != "unk" && !name.starts_with('#');
}

Lowered lower(std::shared_ptr<const onnx::Model> model) {
  Context context(std::move(model));
  Lowered lowered = lower_whole(context);
  context.report_breaches();
  return lowered;
}

Lowered lower_again(std::shared_ptr<const onnx::Model> model) {
  Context context(std::move(model));
  return lower_whole(context);
}

Analysis analyse(std::shared_ptr<const onnx::Model> model) {
  Context context(model);
  Analysis analysis{.model = std::move(model), .lowered = {ir::Graph()}};
  analysis.facts.graph = &analysis.model->graph;
  try {
    lower_into(analysis.lowered, context, &analysis.facts);
  } catch (const Error& error) {
    context.record(Problem::Kind::Invalid, nullptr, error.what(), "");
  }
  analysis.problems = context.problems();
  analysis.breaches.assign(context.breaches().begin(), context.breaches().end());
  return analysis;
}

bool Analysis::builds() const {
  return std::ranges::all_of(problems, [](const Problem& problem) {
    return problem.kind == Problem::Kind::FailsIfEntered;
  });
}

}  // namespace conrod::lower
