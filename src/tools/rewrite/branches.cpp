#include "tools/rewrite/branches.h"

#include <algorithm>

#include "tools/rewrite/draft.h"

namespace conrod::tools::rewrite {
namespace {

class Inliner {
 public:
  explicit Inliner(const lower::Analysis& analysis)
      : names_(analysis.model->graph), builds_(analysis.builds()) {}

  onnx::Graph run(const lower::Facts& facts) {
    onnx::Graph graph = *facts.graph;
    graph.nodes.clear();
    for (const onnx::Node& node : facts.graph->nodes) {
      if (is(node, "If") && facts.inlines(node)) {
        splice(run(facts.inner.at(&node).back()), node, graph);
        continue;
      }
      onnx::Node& copy = graph.nodes.emplace_back(node);
      if (facts.inner.contains(&node) && !facts.deferred.contains(&node)) {
        for (const lower::Facts& inner : facts.inner.at(&node)) descend(copy, inner);
      }
    }
    return graph;
  }

  int count = 0;

 private:
  /// What was found for one trip of a loop, unrolled or cut short by an unknown operator, does not
  /// hold for its body.
  void descend(onnx::Node& node, const lower::Facts& inner) {
    if (!builds_ || inner.is_inlined || inner.tensors.empty()) return;
    for (auto& [name, attribute] : node.attributes) {
      auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
      if (graph == nullptr || graph->get() != inner.graph) continue;
      *graph = std::make_shared<const onnx::Graph>(run(inner));
    }
  }

  void splice(onnx::Graph branch, const onnx::Node& node, onnx::Graph& graph) {
    ++count;
    onnx::Renaming own;
    for (const std::string& name : onnx::defined_names(branch)) own[name] = names_.fresh(name);
    onnx::rename(branch, own);
    std::ranges::move(branch.initializers, std::back_inserter(graph.initializers));
    std::ranges::move(branch.nodes, std::back_inserter(graph.nodes));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      graph.nodes.push_back({.op_type = "Identity",
                             .inputs = {branch.outputs.at(i).name},
                             .outputs = {node.outputs[i]}});
    }
  }

  onnx::Names names_;
  bool builds_;
};

}  // namespace

void inline_decided_branches(Rewritten& result, const lower::Analysis& analysis) {
  Inliner inliner(analysis);
  onnx::Graph graph = inliner.run(analysis.facts);
  if (inliner.count == 0) return;
  onnx::prune(graph);
  result.model.graph = std::move(graph);
  allow_unlisted_weights(result.model);
  result.remarks.push_back(fmt::format("inlined {} If that the shapes decide", inliner.count));
}

}  // namespace conrod::tools::rewrite
