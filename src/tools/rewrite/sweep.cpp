#include <algorithm>
#include <utility>

#include "base/report.h"
#include "tools/rewrite/draft.h"

namespace conrod::tools::rewrite {

class Sweep {
 public:
  Sweep(onnx::Graph& graph, Ledger& ledger) : graph_(graph), draft_(ledger) {
    for (const onnx::ValueInfo& output : graph.outputs) {
      outputs_.insert(output.name);
      ++draft_.uses_[output.name];
    }
    for (const onnx::Node& node : graph.nodes) {
      for (const std::string& name : onnx::reads(node)) ++draft_.uses_[name];
    }
  }

  bool run(Rule rule) {
    const size_t count = graph_.nodes.size();
    bool applied = false;
    for (onnx::Node& node : std::exchange(graph_.nodes, {})) {
      onnx::rename_reads(node, aliases_);
      if (replace(node, rule)) {
        applied = true;
      } else {
        draft_.keep(std::move(node));
      }
    }
    draft_.move_into(graph_);
    if (!promoted_.empty()) onnx::rename(graph_, promoted_);
    // A rule may give up halfway.
    if (applied || graph_.nodes.size() != count) onnx::prune(graph_);
    return applied;
  }

 private:
  bool replace(const onnx::Node& node, Rule rule) {
    const auto is_used = [&](const std::string& name) { return draft_.uses(name) > 0; };
    if (node.outputs.empty() || node.outputs[0].empty() ||
        std::any_of(node.outputs.begin() + 1, node.outputs.end(), is_used)) {
      return false;
    }
    const std::string& output = node.outputs[0];
    const size_t before = draft_.nodes_.size();
    draft_.set_stem(node.name.empty() ? output : node.name);
    const std::string better = rule(draft_, node);
    if (better.empty()) return false;
    if (draft_.nodes_.size() > before && draft_.nodes_.back().outputs[0] == better) {
      stand_in_for(node);
      return true;
    }
    if (!outputs_.contains(output) || promote(better, output)) {
      aliases_[output] = better;
      draft_.uses_[better] += draft_.uses(output) - 1;
      return true;
    }
    if (is(node, "Identity")) return false;
    draft_.add("Identity", {better});
    stand_in_for(node);
    return true;
  }

  /// The newest node takes over the names of `node`.
  void stand_in_for(const onnx::Node& node) {
    onnx::Node& heir = draft_.nodes_.back();
    if (heir.name == heir.outputs[0]) {
      heir.name = node.name;
      heir.extras = node.extras;
    }
    heir.outputs[0] = node.outputs[0];
    draft_.makers_[node.outputs[0]] = &heir;
  }

  /// Lets `tensor` take the name of one of the graph's outputs, if it can give up its own.
  bool promote(const std::string& tensor, const std::string& output) {
    return draft_.maker(tensor) != nullptr && !outputs_.contains(tensor) &&
           promoted_.emplace(tensor, output).second;
  }

  onnx::Graph& graph_;
  Draft draft_;
  onnx::NameSet outputs_;
  onnx::Renaming aliases_;
  onnx::Renaming promoted_;
};

bool sweep(onnx::Graph& graph, Ledger& ledger, Rule rule) {
  check_interrupt();
  return Sweep(graph, ledger).run(rule);
}

}  // namespace conrod::tools::rewrite
