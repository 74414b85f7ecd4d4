#include "lower/allowance.h"

#include <algorithm>

#include "base/limits.h"
#include "lower/defect.h"

namespace conrod::lower {
namespace {

/// Counts the nodes of a model as if each call of a function were written out.
class Census {
 public:
  explicit Census(const Context& context) : context_(context) {}

  /// Stops just past the limit.
  int64_t count(const onnx::Graph& graph, int depth = 0) {
    for (const onnx::Initializer& each : graph.initializers) weigh(each.value);
    return count(graph.nodes, depth);
  }

  int64_t in_file() const { return in_file_; }
  int64_t weight_bytes() const { return weight_bytes_; }

 private:
  int64_t count(const std::vector<onnx::Node>& nodes, int depth) {
    int64_t total = std::ssize(nodes);
    in_file_ += total;
    check_nesting(depth);
    for (const onnx::Node& node : nodes) {
      if (const onnx::Function* function = context_.function_of(node)) {
        if (!functions_.contains(function)) {
          functions_.emplace(function, count(function->nodes, depth + 1));
        }
        total += functions_.at(function);
      }
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) weigh(*tensor);
        const auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
        if (graph != nullptr) total += count(**graph, depth + 1);
      }
    }
    return std::min(total, limits::kNodes + 1);
  }

  void weigh(const Tensor& tensor) { weight_bytes_ += tensor.byte_size(); }

  const Context& context_;
  std::map<const onnx::Function*, int64_t> functions_;
  int64_t in_file_ = 0;
  int64_t weight_bytes_ = 0;
};

/// Sparse tensors, and those that share their bytes, are not as heavy as they look.
int64_t most_weight_bytes(const onnx::Files& files) {
  constexpr int64_t kWidestUnpacking = 4;
  int64_t bytes = files.model.size();
  for (const auto& [location, weights] : files.weights) bytes += weights.size();
  return bytes > 0 ? bytes * kWidestUnpacking : INT64_MAX;
}

}  // namespace

void set_allowance(const Context& context, const ir::Graph& graph) {
  const onnx::Model& model = *context.model();
  Census census(context);
  const int64_t nodes = census.count(model.graph);
  CONROD_CHECK(nodes <= limits::kNodes,
               "the model has more than {} nodes, with each call of a function written out\n"
               "  export what repeats as a Loop, or cut the model into parts",
               limits::kNodes);
  ir::Ledger& ledger = graph.ledger();
  const int64_t counted = std::min(nodes, census.in_file() * limits::kCallsPerNode);
  ledger.most_operations =
      std::min(limits::kOperations + limits::kOperationsPerNode * counted, limits::kMostOperations);
  ledger.weight_bytes = std::min(census.weight_bytes(), most_weight_bytes(model.files));
}

void check_nesting(int64_t depth) {
  CONROD_EXPECT(depth <= limits::kNesting,
                "subgraphs and calls of functions nest more than {} deep\n"
                "  look for a function that calls itself, or export the model with fewer levels",
                limits::kNesting);
}

void charge_node(const ir::Graph& graph) {
  ir::Ledger& ledger = graph.ledger();
  CONROD_EXPECT(++ledger.operations <= ledger.most_operations,
                "the model expands into more than {} operations, the most for its size\n"
                "  nest fewer loops and branches, or split tensors into fewer items",
                ledger.most_operations);
}

}  // namespace conrod::lower
