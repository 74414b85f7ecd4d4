#include "lower/context.h"

#include <unordered_map>

#include "base/report.h"
#include "lower/allowance.h"
#include "lower/registry.h"
#include "onnx/editing.h"

namespace conrod::lower {
namespace {

using Names = std::vector<std::string>;

std::string function_key(const std::string& domain, const std::string& name,
                         const std::string& overload) {
  return fmt::format("{}::{}::{}", domain, name, overload);
}

/// Orders the nodes that some results need. It keeps the file's order wherever that will do.
class Scheduler {
 public:
  Scheduler(Context& context, const std::vector<onnx::Node>& nodes)
      : context_(context), nodes_(nodes), needs_(nodes.size()), marks_(nodes.size(), Mark::Unused) {
    for (int index = 0; index < std::ssize(nodes); ++index) {
      for (const std::string& name : nodes[index].outputs) {
        CONROD_CHECK(name.empty() || makers_.emplace(name, index).second,
                     "{}: {} is already the output of another node\n  rename one of the two",
                     source(index), in_quotes(name));
      }
    }
  }

  Steps order(const Names& results) {
    mark_needed(makers_of(results));
    for (int index = 0; index < std::ssize(nodes_); ++index) place(index);
    return std::move(steps_);
  }

 private:
  enum class Mark : uint8_t { Unused, Needed, Open, Placed };

  ir::Source source(int index) const {
    return {nodes_[index].name, operator_name(nodes_[index]), index + 1,
            static_cast<int>(nodes_.size())};
  }

  std::vector<int> makers_of(const Names& names) const {
    std::vector<int> makers;
    for (const std::string& name : names) {
      if (const auto found = makers_.find(name); found != makers_.end()) {
        makers.push_back(found->second);
      }
    }
    return makers;
  }

  void mark_needed(std::vector<int> pending) {
    while (!pending.empty()) {
      const int index = pending.back();
      pending.pop_back();
      if (std::exchange(marks_[index], Mark::Needed) == Mark::Needed) continue;
      needs_[index] = makers_of(context_.reads(nodes_[index]));
      pending.insert(pending.end(), needs_[index].begin(), needs_[index].end());
      std::ranges::reverse(needs_[index]);
    }
  }

  void place(int first) {
    if (marks_[first] != Mark::Needed) return;
    for (std::vector<int> path = {first}; !path.empty();) {
      const int index = path.back();
      marks_[index] = Mark::Open;
      std::vector<int>& needs = needs_[index];
      while (!needs.empty() && marks_[needs.back()] == Mark::Placed) needs.pop_back();
      if (needs.empty()) {
        marks_[index] = Mark::Placed;
        steps_.push_back({&nodes_[index], std::make_shared<ir::Source>(source(index))});
        path.pop_back();
        continue;
      }
      CONROD_CHECK(marks_[needs.back()] != Mark::Open,
                   "{}: it depends on its own output\n  break the cycle, or export the model again",
                   source(index));
      context_.tolerate("its nodes are out of order");
      path.push_back(needs.back());
    }
  }

  Context& context_;
  const std::vector<onnx::Node>& nodes_;
  std::unordered_map<std::string_view, int> makers_;
  /// For each node, the makers of its inputs, from the last to the first.
  std::vector<std::vector<int>> needs_;
  std::vector<Mark> marks_;
  Steps steps_;
};

}  // namespace

Context::Context(std::shared_ptr<const onnx::Model> model) : model_(std::move(model)) {
  for (const onnx::Function& function : model_->functions) {
    functions_[function_key(function.domain, function.name, function.overload)] = &function;
  }
}

const onnx::Function* Context::function_of(const onnx::Node& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_.find(function_key(node.domain, node.op_type, node.overload));
  return found != functions_.end() ? found->second : nullptr;
}

const Steps& Context::schedule(const std::vector<onnx::Node>& nodes, const Names& results) {
  if (const auto found = schedules_.find(&nodes); found != schedules_.end()) return found->second;
  return schedules_.emplace(&nodes, Scheduler(*this, nodes).order(results)).first->second;
}

const Names& Context::captures(const onnx::Graph& graph) {
  if (const auto found = captures_.find(&graph); found != captures_.end()) return found->second;
  const Names results = names_of(graph.outputs);
  std::set<std::string> names(results.begin(), results.end());
  for (const Step& step : schedule(graph.nodes, results)) {
    for (std::string& name : reads(*step.node)) names.insert(std::move(name));
  }
  for (const onnx::ValueInfo& input : graph.inputs) names.erase(input.name);
  for (const onnx::Initializer& initializer : graph.initializers) names.erase(initializer.name);
  for (const onnx::Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) names.erase(name);
  }
  return captures_.emplace(&graph, Names(names.begin(), names.end())).first->second;
}

Names Context::reads(const onnx::Node& node) {
  Names names = node.inputs;
  std::erase(names, "");
  for (const onnx::Graph* graph : subgraphs(node)) {
    const Names& captured = captures(*graph);
    names.insert(names.end(), captured.begin(), captured.end());
  }
  return names;
}

void Context::refuse(const Step& step, const std::string& inputs) {
  record(Problem::Kind::NoSuchOperator, &step,
         "no such operator\n  export it as standard operators, define it with a plugin, or cut the "
         "graph before it",
         inputs);
}

void Context::record(Problem::Kind kind, const Step* step, std::string_view message,
                     const std::string& inputs) {
  has_refusals_ |= kind == Problem::Kind::NoSuchOperator;
  Problem problem{.kind = kind, .path = path_, .inputs = inputs};
  const size_t end = message.find('\n');
  problem.cause = message.substr(0, end);
  if (end != std::string_view::npos) {
    problem.remedy =
        message.substr(std::min(message.find_first_not_of("\n ", end), message.size()));
  }
  if (step != nullptr) {
    problem.node = step->node;
    problem.source = *step->source;
    const auto [number, is_new] = problem_numbers_.try_emplace(step->node, problems_.size());
    if (!is_new) {
      Problem& earlier = problems_[number->second];
      if (earlier.kind == Problem::Kind::FailsIfEntered) earlier = std::move(problem);
      return;
    }
  }
  problems_.push_back(std::move(problem));
}

Context::Inside::Inside(Context& context, const Step& step, const onnx::Graph* subgraph)
    : context_(context) {
  check_nesting(std::ssize(context.path_) + 1);
  Enclosure& enclosure = context.path_.emplace_back(Enclosure{step.node, *step.source});
  for (const auto& [name, attribute] : step.node->attributes) {
    const auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
    if (graph != nullptr && graph->get() == subgraph) enclosure.attribute = name;
  }
}

void Context::survey(const Step& step, const std::string& inputs) {
  if (const onnx::Function* function = function_of(*step.node)) {
    const Inside inside(*this, step, nullptr);
    survey_all(function->nodes, function->outputs);
  } else if (find_operator(*step.node) == nullptr) {
    refuse(step, inputs);
  }
  for (const onnx::Graph* graph : subgraphs(*step.node)) {
    const Inside inside(*this, step, graph);
    survey_all(graph->nodes, names_of(graph->outputs));
  }
}

void Context::survey_all(const std::vector<onnx::Node>& nodes, const Names& results) {
  if (!surveyed_.insert(&nodes).second) return;
  for (const Step& step : schedule(nodes, results)) {
    survey(step, step.node->inputs.empty() ? "none" : join(step.node->inputs, ", ", in_quotes));
  }
}

void Context::report_refusals() const {
  const auto show = [](const Problem& problem) {
    return fmt::format("{}: {}\n  inputs: {}", problem.source, problem.cause, problem.inputs);
  };
  CONROD_CHECK(problems_.size() > 1, "{}\n  {}", show(problems_[0]), problems_[0].remedy);
  fail(
      "{} nodes have no such operator\n{}\n"
      "  export them as standard operators, define them with a plugin, or cut the graph before "
      "them",
      problems_.size(), join(problems_, "\n", show));
}

void Context::report_breaches() const {
  if (breaches_.empty()) return;
  note(fmt::format("the model breaks ONNX's rules, but its meaning is clear: {}",
                   join(breaches_, "; ")));
}

Names names_of(const std::vector<onnx::ValueInfo>& values) {
  Names names;
  for (const onnx::ValueInfo& value : values) names.push_back(value.name);
  return names;
}

}  // namespace conrod::lower
