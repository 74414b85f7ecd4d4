#include "lower/scope.h"

#include "base/report.h"
#include "lower/deferred.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

constexpr int kDeepestCalls = 64;

}  // namespace

const onnx::Attribute* Frame::resolve(const onnx::Attribute& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = attributes.find(attribute.reference);
  return found != attributes.end() ? &found->second : nullptr;
}

Scope::Scope(Context& context, ir::Builder& builder, std::shared_ptr<const Frame> frame)
    : context_(context), builder_(builder), frame_(std::move(frame)) {}

Expr Scope::lookup(const std::string& name) const {
  if (name.empty()) return {};
  const auto found = values_.find(name);
  CONROD_EXPECT(found != values_.end(),
                "{} is not an input, an initializer or the output of any node\n"
                "  if the graph was edited, restore or reconnect the node that gave it",
                in_quotes(name));
  return found->second;
}

Exprs Scope::lookup(const std::vector<std::string>& names) const {
  Exprs values;
  for (const std::string& name : names) values.push_back(lookup(name));
  return values;
}

Exprs Scope::run(const Steps& steps, const std::vector<std::string>& results) {
  const ir::Origins outer = builder_.origins();
  for (const Step& step : steps) visit(step);
  if (!lost_.empty()) throw Unsupported();
  if (!remainder_.steps.empty()) defer(*this, remainder_, results);
  builder_.set_origins(outer);
  return lookup(results);
}

Exprs Scope::run(const onnx::Graph& graph) {
  for (const onnx::Initializer& initializer : graph.initializers) {
    values_.try_emplace(initializer.name, constant(builder_, initializer.value));
  }
  const std::vector<std::string> results = names_of(graph.outputs);
  Exprs outputs = run(context_.schedule(graph.nodes, results), results);
  for (const Expr& output : outputs) CONROD_CHECK(output, "one of a graph's outputs has no value");
  return outputs;
}

Exprs Scope::run_subgraph(ir::Builder& builder, const onnx::Graph& graph, const Exprs& inputs,
                          const Exprs& captured) const {
  // Old files list initializers after the real inputs.
  CONROD_EXPECT(inputs.size() <= graph.inputs.size() &&
                    graph.inputs.size() <= inputs.size() + graph.initializers.size(),
                "its subgraph takes {} inputs, but is given {}", graph.inputs.size(),
                inputs.size());
  Scope inner(context_, builder, frame_);
  const std::vector<std::string>& names = context_.captures(graph);
  for (size_t i = 0; i < names.size(); ++i) inner.bind(names[i], captured[i]);
  for (size_t i = 0; i < inputs.size(); ++i) inner.bind(graph.inputs[i].name, inputs[i]);
  return inner.run(graph);
}

void Scope::visit(const Step& step) {
  if (++context_.nodes_lowered % 256 == 0) check_interrupt();
  const std::vector<std::string> reads = context_.reads(*step.node);
  const auto reads_any = [&](const std::unordered_set<std::string>& names) {
    return std::ranges::any_of(reads,
                               [&](const std::string& name) { return names.contains(name); });
  };
  if (reads_any(lost_)) return set_aside(step, lost_);
  try {
    if (!reads_any(remainder_.outputs)) return lower(step);
  } catch (const Postponed& postponed) {
    for (const int input : postponed.inspected) {
      remainder_.inspected.insert(step.node->inputs[input]);
    }
  } catch (const Unsupported&) {
    return set_aside(step, lost_);
  } catch (const NodeError& error) {
    // Of calls within calls, the outermost is the one that the user can find.
    if (frame_->depth > 0) throw;
    throw NodeError(fmt::format("{}\n  (inside {})", error.what(), *step.source));
  } catch (const Error& error) {
    if (context_.has_refusals()) return set_aside(step, lost_);
    const std::string message = blame(step, error.what());
    if (dynamic_cast<const Defect*>(&error) != nullptr) context_.defect = message;
    throw NodeError(message);
  }
  remainder_.steps.push_back(step);
  set_aside(step, remainder_.outputs);
}

void Scope::lower(const Step& step) {
  const onnx::Node& node = *step.node;
  builder_.set_origins(frame_->origins.empty() ? ir::Origins{step.source} : frame_->origins);
  const Exprs outputs = outputs_of(step);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (name.empty()) continue;
    CONROD_EXPECT(i < outputs.size() && outputs[i], "the operator has no output {}", i + 1);
    CONROD_EXPECT(values_.emplace(name, outputs[i]).second,
                  "its output {} is also an input or an initializer\n  remove one of the two",
                  in_quotes(name));
  }
}

Exprs Scope::outputs_of(const Step& step) {
  const onnx::Node& node = *step.node;
  if (const onnx::Function* function = context_.function_of(node)) {
    return call_function(step, *function, lookup(node.inputs));
  }
  const Operator* row = find_operator(node);
  if (row == nullptr) {
    context_.refuse(step, describe_inputs(node));
    throw Unsupported();
  }
  if (row->is_plugin() && node.domain.empty()) {
    context_.tolerate(fmt::format("the plugin {} is in the default domain", node.op_type));
  }
  Call call(*this, node, lookup(node.inputs));
  return row->lowering(call);
}

Exprs Scope::call_function(const Step& step, const onnx::Function& function,
                           const Exprs& inputs) const {
  CONROD_EXPECT(frame_->depth < kDeepestCalls, "the function calls itself without end");
  CONROD_EXPECT(inputs.size() <= function.inputs.size(), "the function takes {} inputs, not {}",
                function.inputs.size(), inputs.size());
  const auto own_opset = function.opsets.find("");
  Frame frame{own_opset != function.opsets.end() ? own_opset->second : frame_->opset,
              function.defaults, builder_.origins(), frame_->depth + 1};
  for (const auto& [name, attribute] : step.node->attributes) {
    if (const onnx::Attribute* given = frame_->resolve(attribute)) frame.attributes[name] = *given;
  }
  Scope body(context_, builder_, std::make_shared<Frame>(std::move(frame)));
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    body.bind(function.inputs[i], i < inputs.size() ? inputs[i] : Expr());
  }
  return body.run(context_.schedule(function.nodes, function.outputs), function.outputs);
}

void Scope::set_aside(const Step& step, std::unordered_set<std::string>& outputs) {
  context_.survey(step, describe_inputs(*step.node));
  outputs.insert(step.node->outputs.begin(), step.node->outputs.end());
}

std::string Scope::describe_inputs(const onnx::Node& node) const {
  if (node.inputs.empty()) return "none";
  return join(node.inputs, ", ", [&](const std::string& name) {
    const auto found = values_.find(name);
    if (found == values_.end() || !found->second) return in_quotes(name);
    return fmt::format("{} {}", in_quotes(name), found->second.type());
  });
}

std::string Scope::blame(const Step& step, std::string_view message) const {
  const size_t end = std::min(message.find('\n'), message.size());
  const std::string_view remedy =
      end < message.size()
          ? message.substr(end)
          : "\n  check the shapes and types that reach it, or export the model again";
  return fmt::format("{}: {}\n  inputs: {}{}", *step.source, message.substr(0, end),
                     describe_inputs(*step.node), remedy);
}

}  // namespace conrod::lower
