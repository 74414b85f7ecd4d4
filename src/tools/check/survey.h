// Every node of a model, in subgraphs and functions too, with what lowering found out about it.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "engine/signature.h"
#include "lower/analysis.h"

namespace conrod::tools {

struct Block;

/// A node where it stands.
struct Site {
  /// Its place in `Survey::sites`.
  int index;
  const onnx::Node* node;
  ir::Source source;
  const Block* block;
  /// Its subgraphs. The first call of a function also has the function's body.
  std::vector<const Block*> inner;
  bool calls_function = false;

  /// The sources of the nodes around it, outermost first, and then its own.
  std::vector<ir::Source> path() const;
};

/// Where a name gets its value.
struct Definition {
  /// Null for an input or an initializer.
  const Site* maker = nullptr;
  const Tensor* initializer = nullptr;
  const onnx::Type* declared = nullptr;
  const Block* block = nullptr;

  /// Whether the file spells out its elements.
  bool is_literal() const {
    return initializer != nullptr || (maker != nullptr && maker->node->op_type == "Constant");
  }
};

/// A graph, or a function's body.
struct Block {
  /// Its place in `Survey::blocks`.
  int index = 0;
  /// Null for the model's own graph.
  const Site* owner = nullptr;
  /// Such as "then_branch". Empty for the model's graph and for a function.
  std::string attribute;
  /// Without initializers.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<const Site*> sites;
  /// One for each trip of an unrolled loop, and none for a branch that is never taken.
  std::vector<const lower::Facts*> lowerings;
  std::unordered_map<std::string_view, Definition> definitions;

  /// Each is null or empty if nothing is known. They look in the graphs around it too.
  const Definition* definition(const std::string& name) const;
  const lower::Fact* fact(const std::string& name) const;
  const Tensor* constant(const std::string& name) const;
  /// What lowering found, or failing that what the file declares.
  std::optional<ir::Type> type(const std::string& name) const;
  std::string type_text(const std::string& name) const;
};

class Survey {
 public:
  explicit Survey(onnx::Model model);
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  const onnx::Model& model() const { return *analysis_.model; }
  /// Its graph has no dead nodes, so `Fact::value` is not to be used.
  const lower::Analysis& analysis() const { return analysis_; }

  /// In the file's order, each before the nodes inside it.
  const std::list<Site>& sites() const { return sites_; }
  const std::list<Block>& blocks() const { return blocks_; }
  const Block& top() const { return blocks_.front(); }

  /// Of nameless nodes that stand alike in two subgraphs, the first that lowering reached.
  const Site* find(const ir::Source& source) const;
  /// The node of which this is `Site::path`.
  const Site* find(const std::vector<ir::Source>& path) const;

  /// Nothing unless the model builds.
  std::optional<engine::Signature> signature() const;
  /// Fails if the model builds, and one of `shapes` does not fit it.
  void check_shapes(const std::vector<engine::Shapes>& shapes) const;

 private:
  Block& add_block(const Site* owner, std::string attribute);
  void add_graph(Block& block, const onnx::Graph& graph);
  void add_function(Block& block, const onnx::Function& function);
  void add_nodes(Block& block, const std::vector<onnx::Node>& nodes);
  void add_inner(Site& site);

  lower::Analysis analysis_;
  std::list<Site> sites_;
  std::list<Block> blocks_;
  /// By name, domain and overload. Null once it has its block.
  std::map<std::tuple<std::string, std::string, std::string>, const onnx::Function*> functions_;
  std::map<std::tuple<std::string, std::string, int, int>, const Site*> by_source_;
};

}  // namespace conrod::tools
