#include "tools/check/formalities.h"

#include <algorithm>

#include "onnx/editing.h"

namespace conrod::tools {
namespace {

constexpr std::string_view kRewrite =
    "for stricter runtimes than Conrod, write it again with conrod edit or conrod simplify";

class Clerk {
 public:
  explicit Clerk(const Survey& survey) : survey_(survey) {}

  Findings run() {
    check_ports();
    for (const Block& block : survey_.blocks()) {
      onnx::NameSet names;
      for (const Site* site : block.sites) {
        const std::string& name = site->node->name;
        if (!name.empty() && !names.insert(name).second) add(site, "another node has its name");
        check_inputs(*site);
      }
    }
    for (const Site* site : survey_.top().sites) check_declarations(*site);
    check_domains();
    return std::move(findings_);
  }

 private:
  void add(const Site* site, const std::string& breach, std::string_view remedy = kRewrite) {
    findings_.push_back({Finding::Kind::Warning,
                         site != nullptr ? site->path() : std::vector<ir::Source>(),
                         "the model breaks a rule of ONNX: " + breach, std::string(remedy)});
  }

  void check_ports() {
    onnx::NameSet inputs;
    for (const onnx::ValueInfo& input : survey_.model().graph.inputs) {
      if (inputs.insert(input.name).second) continue;
      add(nullptr, fmt::format("the input {} is listed twice", in_quotes(input.name)),
          "list it once");
    }
    for (const onnx::ValueInfo& output : survey_.model().graph.outputs) {
      if (output.type.dtype || !output.type.exotic.empty()) continue;
      add(nullptr, fmt::format("the output {} has no type", in_quotes(output.name)));
    }
  }

  /// Lowering finds this only of a node that runs.
  void check_inputs(const Site& site) {
    if (!survey_.analysis().builds()) return;
    for (const std::string& name : site.node->inputs) {
      if (name.empty() || site.block->definition(name) != nullptr) continue;
      add(&site, fmt::format("nothing gives {}, which this idle node reads", in_quotes(name)),
          "remove the node: conrod simplify does");
    }
  }

  /// Lowering compares those of the graph's outputs.
  void check_declarations(const Site& site) {
    const Block& block = *site.block;
    for (const std::string& name : site.node->outputs) {
      const lower::Fact* fact = block.fact(name);
      if (fact == nullptr || std::ranges::count(block.outputs, name) > 0) continue;
      const onnx::Type* declared = block.definition(name)->declared;
      if (declared == nullptr || !is_misdeclared(*declared, fact->type)) continue;
      add(&site, fmt::format("{} is declared {} but is {}", in_quotes(name),
                             printable(to_string(*declared)), printable(to_string(fact->type))));
    }
  }

  /// A function has imports of its own.
  void check_domains() {
    onnx::NameSet told;
    onnx::for_each_node(survey_.model().graph, [&](const onnx::Node& node) {
      if (survey_.model().opsets.contains(node.domain) || !told.insert(node.domain).second) return;
      add(nullptr,
          fmt::format("it imports no opset for the domain {}",
                      in_quotes(node.domain.empty() ? "ai.onnx" : node.domain)),
          "add the domain to its opset_import");
    });
  }

  const Survey& survey_;
  Findings findings_;
};

}  // namespace

bool is_misdeclared(const onnx::Type& declared, const ir::Type& found) {
  if (!found.is_tensor() || !declared.dtype || declared.sequence) return false;
  const auto fits = [](const onnx::Dimension& dim, const ir::Dim& size) {
    return !dim.size || !size.is_constant() || size == *dim.size;
  };
  return declared.dtype != found.dtype ||
         (declared.shape && !std::ranges::equal(*declared.shape, found.shape, fits));
}

Findings formalities(const Survey& survey) { return Clerk(survey).run(); }

}  // namespace conrod::tools
