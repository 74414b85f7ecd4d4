#include "tools/rewrite/fold.h"

#include <algorithm>

#include "base/report.h"

namespace conrod::tools::rewrite {
namespace {

using lower::Fact;
using lower::Facts;

const Facts kNoFacts;

/// One of the model's graphs, on its way into the result.
struct Scope {
  const Facts& facts;
  const Scope* outer = nullptr;
  /// What the call gave, inside an inlined function.
  const onnx::Attributes* arguments = outer != nullptr ? outer->arguments : nullptr;
  /// The result's name for each of its tensors.
  onnx::Renaming names;

  std::string operator[](const std::string& name) const {
    if (const auto found = names.find(name); found != names.end()) return found->second;
    return outer != nullptr ? (*outer)[name] : name;
  }
};

/// What all the graphs of the result share.
struct Job {
  const onnx::Model& model;
  Ledger& ledger;
  bool flatten;
  /// Lowering takes an optional for the value that it holds, so its facts would mislead.
  bool has_optionals = false;
  /// Quantised constants, and what follows from them. Folding would undo the quantisation.
  onnx::NameSet quantised;
};

/// Attributes with those that a function takes from its call filled in.
onnx::Attributes resolved(const onnx::Attributes& attributes, const onnx::Attributes* arguments) {
  if (arguments == nullptr) return attributes;
  onnx::Attributes result;
  for (const auto& [name, attribute] : attributes) {
    if (attribute.reference.empty()) {
      result[name] = attribute;
    } else if (arguments->contains(attribute.reference)) {
      result[name] = arguments->at(attribute.reference);
    }
  }
  return result;
}

/// Makes one graph of the result.
class Folder {
 public:
  explicit Folder(Job& job) : job_(job), draft_(job.ledger) {}

  onnx::Graph run(const onnx::Graph& graph, const Facts& facts, const Scope* outer) {
    Scope scope{facts, outer};
    if (outer == nullptr) reserve_names(graph, scope);
    onnx::Graph result{.name = graph.name, .extras = graph.extras};
    onnx::NameSet weights;
    for (const onnx::Initializer& weight : graph.initializers) weights.insert(weight.name);
    for (onnx::ValueInfo input : graph.inputs) {
      if (weights.contains(input.name)) continue;
      input.name = define(scope, input.name, facts.find(input.name));
      result.inputs.push_back(std::move(input));
    }
    const Strings values = copy(graph, scope);
    for (size_t i = 0; i < values.size(); ++i) {
      onnx::ValueInfo& output = result.outputs.emplace_back(graph.outputs[i]);
      if (outer != nullptr) {
        // A subgraph's output must be its own, and no two may be one tensor.
        const bool will_do =
            draft_.maker(values[i]) != nullptr && std::ranges::count(values, values[i]) == 1;
        output.name = will_do ? values[i] : job_.ledger.names.fresh(output.name);
      }
      if (values[i] == output.name || draft_.maker(output.name) != nullptr) continue;
      if (const Fact* fact = draft_.fact(values[i])) job_.ledger.known[output.name] = *fact;
      draft_.keep({.op_type = "Identity", .inputs = {values[i]}, .outputs = {output.name}});
    }
    std::ranges::copy_if(
        graph.value_infos, std::back_inserter(result.value_infos),
        [&](const onnx::ValueInfo& info) { return scope[info.name] == info.name; });
    draft_.move_into(result);
    return result;
  }

 private:
  /// The model's own tensors keep their names, whatever is inlined before them.
  void reserve_names(const onnx::Graph& graph, Scope& scope) {
    for (const std::string& name : onnx::defined_names(graph)) {
      scope.names[name] = job_.ledger.names.fresh(name);
    }
  }

  std::string define(Scope& scope, const std::string& name, const Fact* fact) {
    const auto [entry, is_new] = scope.names.try_emplace(name);
    if (is_new) entry->second = job_.ledger.names.fresh(name);
    if (fact != nullptr) {
      job_.ledger.known[entry->second] = *fact;
      twins_.try_emplace(fact->identity, entry->second);
    }
    return entry->second;
  }

  /// Gives the names of its outputs.
  Strings copy(const onnx::Graph& graph, Scope& scope) {
    for (onnx::Initializer weight : graph.initializers) {
      weight.name = define(scope, weight.name, scope.facts.find(weight.name));
      draft_.keep(std::move(weight));
    }
    for (const onnx::Node* node : onnx::needed_nodes(graph)) visit(*node, scope);
    Strings outputs;
    for (const onnx::ValueInfo& output : graph.outputs) outputs.push_back(scope[output.name]);
    return outputs;
  }

  void visit(const onnx::Node& node, Scope& scope) {
    check_interrupt();
    Strings inputs;
    for (const std::string& name : node.inputs) inputs.push_back(scope[name]);
    draft_.set_stem(node.name.empty() ? node.op_type : node.name);
    if (const std::optional<Strings> values = expand(node, inputs, scope)) {
      for (size_t i = 0; i < std::min(values->size(), node.outputs.size()); ++i) {
        adopt(scope, node.outputs[i], (*values)[i]);
      }
      return;
    }
    onnx::Node result = node;
    result.inputs = std::move(inputs);
    result.attributes = resolved(node.attributes, scope.arguments);
    copy_subgraphs(node, result, scope);
    const bool is_quantised = reads_quantised(node, scope);
    const bool is_plain = !may_give_optional(node);
    for (const std::string& name : node.inputs) note_twin(scope, name);
    for (std::string& name : result.outputs) {
      if (name.empty()) continue;
      name = settle(scope, name, is_plain ? scope.facts.find(name) : nullptr, is_quantised);
    }
    draft_.keep(std::move(result));
  }

  /// A captured value is first met as an input.
  void note_twin(const Scope& scope, const std::string& name) {
    const Fact* fact = scope.facts.find(name);
    if (fact != nullptr && draft_.fact(scope[name]) != nullptr) {
      twins_.try_emplace(fact->identity, scope[name]);
    }
  }

  /// Gives the name under which the node writes an output, which nothing reads if it is known.
  std::string settle(Scope& scope, const std::string& name, const Fact* fact, bool is_quantised) {
    if (fact == nullptr) return define(scope, name, nullptr);
    if (const auto twin = twins_.find(fact->identity); twin != twins_.end()) {
      scope.names[name] = twin->second;
      return job_.ledger.names.fresh(name + "/unused");
    }
    std::string own = define(scope, name, fact);
    if (!fact->constant) return own;
    if (is_quantised) {
      job_.quantised.insert(own);
      job_.ledger.known[own].constant.reset();
      return own;
    }
    draft_.keep(onnx::Initializer{own, *fact->constant});
    return job_.ledger.names.fresh(name + "/unused");
  }

  /// Lets `name` stand for what an inlined graph gave.
  void adopt(Scope& scope, const std::string& name, const std::string& value) {
    if (name.empty()) return;
    scope.names[name] = value;
    const Fact* fact = scope.facts.find(name);
    if (fact == nullptr || job_.has_optionals) return;
    job_.ledger.known.try_emplace(value, Fact{.type = fact->type});
    if (!fact->constant || draft_.constant(value) != nullptr || job_.quantised.contains(value))
      return;
    scope.names[name] = draft_.add(*fact->constant);
  }

  bool reads_quantised(const onnx::Node& node, const Scope& scope) const {
    if (node.op_type.find("uantize") != std::string::npos) return true;
    return !job_.quantised.empty() && !is_any(node, {"Shape", "Size"}) &&
           std::ranges::any_of(onnx::reads(node), [&](const std::string& name) {
             return job_.quantised.contains(scope[name]);
           });
  }

  bool may_give_optional(const onnx::Node& node) const {
    return job_.has_optionals &&
           (!node.domain.empty() || is_any(node, {"Optional", "Identity", "If", "Loop"}));
  }

  /// The lowerings of the node's subgraphs. Those of a node that failed or must wait are
  /// unfinished.
  static std::span<const Facts> inner_facts(const onnx::Node& node, const Facts& facts) {
    const auto found = facts.inner.find(&node);
    if (found == facts.inner.end() || facts.tensors.empty() || facts.deferred.contains(&node)) {
      return {};
    }
    return found->second;
  }

  void copy_subgraphs(const onnx::Node& node, onnx::Node& result, const Scope& scope) {
    for (auto& [name, attribute] : result.attributes) {
      auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
      if (graph == nullptr) continue;
      // What was found for one trip of an unrolled loop does not hold for its body.
      const Facts* facts = &kNoFacts;
      for (const Facts& inner : inner_facts(node, scope.facts)) {
        if (inner.graph == graph->get() && !inner.is_inlined) facts = &inner;
      }
      *graph = std::make_shared<const onnx::Graph>(Folder(job_).run(**graph, *facts, &scope));
    }
  }

  /// The node's outputs, if it gives way to other nodes.
  std::optional<Strings> expand(const onnx::Node& node, const Strings& inputs, const Scope& scope) {
    if (is(node, "ConcatFromSequence")) return join_items(node, scope);
    const std::span<const Facts> inner = inner_facts(node, scope.facts);
    if (inner.empty() || !inner.back().is_inlined) return std::nullopt;
    if (inner.back().graph == nullptr) {
      return job_.flatten ? call(node, inputs, inner.back(), scope) : std::nullopt;
    }
    if (is(node, "If")) {
      Scope branch{inner.back(), &scope};
      return copy(*inner.back().graph, branch);
    }
    if (is(node, "Loop") && (inner.size() == 1 || (job_.flatten && changes_shape(inner)))) {
      return unroll(
          inner, {inputs.begin() + std::min<int64_t>(2, std::ssize(inputs)), inputs.end()}, scope);
    }
    return std::nullopt;
  }

  static bool changes_shape(std::span<const Facts> trips) {
    return std::ranges::any_of(trips.front().graph->inputs, [&](const onnx::ValueInfo& input) {
      const ir::Type& first = trips.front().tensors.at(input.name).type;
      return !first.is_tensor() || first != trips.back().tensors.at(input.name).type;
    });
  }

  Strings unroll(std::span<const Facts> trips, Strings carried, const Scope& scope) {
    const onnx::Graph& body = *trips.front().graph;
    std::vector<Strings> layers(body.outputs.size() - 1 - carried.size());
    for (const Facts& facts : trips) {
      Scope trip{facts, &scope};
      for (size_t i = 0; i < 2 + carried.size(); ++i) {
        const std::string& name = body.inputs[i].name;
        trip.names[name] =
            i < 2 ? draft_.add(facts.tensors.at(name).constant.value()) : carried[i - 2];
      }
      const Strings outputs = copy(body, trip);
      std::copy_n(outputs.begin() + 1, carried.size(), carried.begin());
      for (size_t i = 0; i < layers.size(); ++i) {
        layers[i].push_back(draft_.unsqueeze(outputs[1 + carried.size() + i], {0}));
      }
    }
    for (const Strings& layer : layers) carried.push_back(draft_.concat(layer));
    return carried;
  }

  std::optional<Strings> call(const onnx::Node& node, const Strings& inputs, const Facts& facts,
                              const Scope& scope) {
    const auto& functions = job_.model.functions;
    const auto function = std::find_if(functions.rbegin(), functions.rend(), [&](const auto& one) {
      return one.name == node.op_type && one.domain == node.domain && one.overload == node.overload;
    });
    if (!std::ranges::includes(job_.model.opsets, function->opsets)) return std::nullopt;
    onnx::Attributes arguments = resolved(node.attributes, scope.arguments);
    arguments.insert(function->defaults.begin(), function->defaults.end());
    Scope body{facts, &scope, &arguments};
    for (size_t i = 0; i < function->inputs.size(); ++i) {
      body.names[function->inputs[i]] = i < inputs.size() ? inputs[i] : "";
    }
    for (const onnx::Node& inner : function->nodes) visit(inner, body);
    Strings outputs;
    for (const std::string& name : function->outputs) outputs.push_back(body[name]);
    return outputs;
  }

  /// ConcatFromSequence, where each item is a tensor that has a name.
  std::optional<Strings> join_items(const onnx::Node& node, const Scope& scope) {
    const Fact* sequence = scope.facts.find(input_of(node, 0));
    if (sequence == nullptr || !sequence->items || sequence->items->empty()) return std::nullopt;
    const onnx::Node call{.attributes = resolved(node.attributes, scope.arguments)};
    const auto axis = attribute<int64_t>(call, "axis", 0);
    const Shape new_axes = attribute<int64_t>(call, "new_axis", 0) != 0 ? Shape{axis} : Shape{};
    Strings parts;
    for (const Fact& item : *sequence->items) {
      if (!twins_.contains(item.identity)) return std::nullopt;
      parts.push_back(draft_.unsqueeze(twins_.at(item.identity), new_axes));
    }
    return Strings{draft_.add("Concat", parts, {{"axis", {axis}}})};
  }

  Job& job_;
  Draft draft_;
  /// The first tensor that has each of lowering's values.
  std::map<decltype(Fact::identity), std::string> twins_;
};

bool has_optionals(const onnx::Model& model) {
  bool found = std::ranges::any_of(
      model.graph.inputs, [](const onnx::ValueInfo& input) { return input.type.optional; });
  const auto look = [&](const onnx::Node& node) { found |= is(node, "Optional"); };
  onnx::for_each_node(model.graph, look);
  for (const onnx::Function& function : model.functions) {
    onnx::for_each_node({.nodes = function.nodes}, look);
  }
  return found;
}

}  // namespace

onnx::Graph fold(const lower::Analysis& analysis, Ledger& ledger, bool flatten) {
  const onnx::Model& model = *analysis.model;
  ledger = {.opset = default_opset(model)};
  Job job{model, ledger, flatten, has_optionals(model)};
  onnx::Graph graph = Folder(job).run(model.graph, analysis.facts, nullptr);
  onnx::prune(graph);
  return graph;
}

}  // namespace conrod::tools::rewrite
