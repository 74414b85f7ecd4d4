#include "lower/scope.h"

#include "base/report.h"
#include "lower/allowance.h"
#include "lower/deferred.h"
#include "lower/mixed_types.h"
#include "lower/registry.h"
#include "lower/sequence.h"
#include "onnx/editing.h"

namespace conrod::lower {
namespace {

/// Where sizes grow too intricate, the node waits for a run, in which they are numbers.
Exprs lower_or_postpone(Call call, Lowering lowering) {
  const auto is_intricate = [](const Expr& output) {
    return output && !is_static(output.shape()) && output.count().is_intricate();
  };
  try {
    Exprs outputs = lowering(call);
    if (std::ranges::none_of(outputs, is_intricate)) return outputs;
  } catch (const ir::Intricate&) {  // NOLINT(bugprone-empty-catch)
  }
  call.postpone();
}

Fact fact_of(Expr value, bool value_lasts) {
  Fact fact{.identity = {reinterpret_cast<uintptr_t>(value.node), value.index},
            .type = value.type(),
            .sizes = known_sizes(value)};
  if (value_lasts) fact.value = {value.node, value.index};
  if (const Tensor* constant = value.constant()) fact.constant = *constant;
  if (const std::optional<Exprs> items = known_items(value)) {
    std::vector<Fact>& facts = fact.items.emplace();
    for (const Expr& item : *items) facts.push_back(fact_of(item, value_lasts));
  }
  return fact;
}

}  // namespace

const onnx::Attribute* Frame::resolve(const onnx::Attribute& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto found = attributes.find(attribute.reference);
  return found != attributes.end() ? &found->second : nullptr;
}

Scope::Scope(Context& context, ir::Builder& builder, std::shared_ptr<const Frame> frame,
             Facts* facts)
    : context_(context), builder_(builder), frame_(std::move(frame)), facts_(facts) {}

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
  if (lost_.empty() && !remainder_.steps.empty()) defer(*this, remainder_, results);
  if (facts_ != nullptr) keep_facts();
  if (!lost_.empty()) throw Unsupported();
  builder_.set_origins(outer);
  return lookup(results);
}

Exprs Scope::run(const onnx::Graph& graph) {
  for (const onnx::Initializer& initializer : graph.initializers) {
    values_.try_emplace(kept(initializer.name), constant(builder_, initializer.value));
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
  charge_node(builder.graph());
  const Context::Inside inside(context_, *current_, &graph);
  Scope inner = nested(builder, frame_, &graph);
  const std::vector<std::string>& names = context_.captures(graph);
  for (size_t i = 0; i < names.size(); ++i) inner.bind(names[i], captured[i]);
  for (size_t i = 0; i < inputs.size(); ++i) inner.bind(graph.inputs[i].name, inputs[i]);
  return inner.run(graph);
}

std::string_view Scope::kept(const std::string& name) {
  auto* copy = static_cast<char*>(memory_->allocate(name.size() + 1, 1));
  return {copy, name.copy(copy, name.size())};
}

void Scope::visit(const Step& step) {
  if (++context_.nodes_lowered % 256 == 0) check_interrupt();
  current_ = &step;
  const std::vector<std::string> reads = context_.reads(*step.node);
  const auto reads_any = [&](const std::unordered_set<std::string>& names) {
    return std::ranges::any_of(reads,
                               [&](const std::string& name) { return names.contains(name); });
  };
  if (reads_any(lost_)) return set_aside(step, lost_);
  try {
    if (!reads_any(remainder_.outputs)) return lower(step);
  } catch (const Postponed& postponed) {
    if (facts_ != nullptr) facts_->postponed.insert(step.node);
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
    blame(step, error);
    return set_aside(step, lost_);
  }
  remainder_.steps.push_back(step);
  set_aside(step, remainder_.outputs);
}

void Scope::lower(const Step& step) {
  const onnx::Node& node = *step.node;
  charge_node(builder_.graph());
  builder_.set_origins(frame_->origins.empty() ? ir::Origins{step.source} : frame_->origins);
  const Exprs outputs = outputs_of(step);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (name.empty()) continue;
    CONROD_EXPECT(i < outputs.size() && outputs[i], "the operator has no output {}", i + 1);
    CONROD_EXPECT(values_.emplace(kept(name), outputs[i]).second,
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
  const Exprs inputs = lookup(node.inputs);
  try {
    return lower_or_postpone({*this, node, inputs}, row->lowering);
  } catch (const Error&) {
    const std::optional<Exprs> even =
        subgraphs(node).empty() ? with_even_widths(inputs) : std::nullopt;
    if (!even) throw;
    Exprs outputs = lower_or_postpone({*this, node, *even}, row->lowering);
    context_.tolerate(
        fmt::format("a node of type {} mixes 32-bit and 64-bit inputs", node.op_type));
    return outputs;
  }
}

Exprs Scope::call_function(const Step& step, const onnx::Function& function,
                           const Exprs& inputs) const {
  CONROD_EXPECT(inputs.size() <= function.inputs.size(), "the function takes {} inputs, not {}",
                function.inputs.size(), inputs.size());
  const auto own_opset = function.opsets.find("");
  Frame frame{own_opset != function.opsets.end() ? own_opset->second : frame_->opset,
              function.defaults,
              builder_.origins(),
              frame_->depth + 1,
              frame_->deferrals,
              frame_->streams};
  for (const auto& [name, attribute] : step.node->attributes) {
    if (const onnx::Attribute* given = frame_->resolve(attribute)) frame.attributes[name] = *given;
  }
  const Context::Inside inside(context_, step, nullptr);
  Scope body = nested(builder_, std::make_shared<Frame>(std::move(frame)), nullptr);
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

void Scope::blame(const Step& step, const Error& error) {
  std::string message = error.what();
  if (message.find('\n') == std::string::npos) {
    message += "\n  check the shapes and types that reach it, or export the model again";
  }
  const std::string inputs = describe_inputs(*step.node);
  const bool is_defect = dynamic_cast<const Defect*>(&error) != nullptr;
  if (facts_ != nullptr) {
    const bool stops_build = is_defect || !may_be_skipped_;
    context_.record(stops_build ? Problem::Kind::Invalid : Problem::Kind::FailsIfEntered, &step,
                    message, inputs);
    if (stops_build) return;
  } else if (context_.has_refusals()) {
    return;
  }
  message.insert(message.find('\n'), "\n  inputs: " + inputs);
  message = fmt::format("{}: {}", *step.source, message);
  if (is_defect) context_.defect = message;
  throw NodeError(message);
}

Scope Scope::nested(ir::Builder& builder, std::shared_ptr<const Frame> frame,
                    const onnx::Graph* graph) const {
  Scope inner(context_, builder, std::move(frame));
  const bool is_inlined = &builder == &builder_;
  inner.is_outermost_ = is_outermost_ && is_inlined;
  inner.may_be_skipped_ = may_be_skipped_ || (!is_inlined && current_->node->op_type == "If");
  if (facts_ == nullptr) return inner;
  // A loop is tried unrolled first, and then again until the types of its values settle.
  std::vector<Facts>& attempts = facts_->inner[current_->node];
  std::erase_if(attempts, [&](const Facts& earlier) {
    return earlier.is_inlined != is_inlined || (!is_inlined && earlier.graph == graph);
  });
  inner.facts_ = &attempts.emplace_back(Facts{graph, is_inlined});
  return inner;
}

void Scope::keep_facts() {
  for (const auto& [name, value] : values_) {
    if (value) facts_->tensors.emplace(name, fact_of(value, is_outermost_));
  }
  for (const Step& step : remainder_.steps) facts_->deferred.insert(step.node);
}

}  // namespace conrod::lower
