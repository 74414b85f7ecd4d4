// Shape arithmetic that comes to no more than picking sizes out of shapes.
#include <algorithm>

#include "tools/rewrite/rules.h"

namespace conrod::tools::rewrite {
namespace {

const ir::Dims* sizes_of(const Draft& draft, const std::string& name) {
  const lower::Fact* fact = draft.fact(name);
  return fact != nullptr && fact->sizes && !fact->constant ? &*fact->sizes : nullptr;
}

/// The arithmetic behind a node.
struct Cone {
  /// The outputs of the Shape nodes that it starts from.
  Strings shapes;
  /// How many of its nodes serve nothing else.
  int cost = 0;
};

Cone cone_of(const Draft& draft, const onnx::Node& last) {
  constexpr size_t kMostVisited = 64;
  Cone cone;
  std::vector<const onnx::Node*> nodes = {&last};
  for (size_t i = 0; i < std::min(nodes.size(), kMostVisited); ++i) {
    for (const std::string& name : nodes[i]->inputs) {
      const onnx::Node* before = sizes_of(draft, name) != nullptr ? draft.maker(name) : nullptr;
      if (before == nullptr || std::ranges::count(nodes, before) > 0) continue;
      is(*before, "Shape") ? cone.shapes.push_back(name) : nodes.push_back(before);
    }
  }
  std::unordered_map<std::string, int> released;
  for (std::vector<const onnx::Node*> dead = {&last}; !dead.empty(); ++cone.cost) {
    const onnx::Node* node = dead.back();
    dead.pop_back();
    for (const std::string& name : node->inputs) {
      const onnx::Node* before = draft.maker(name);
      if (++released[name] == draft.uses(name) && std::ranges::count(nodes, before) > 0 &&
          before->outputs.size() == 1) {
        dead.push_back(before);
      }
    }
  }
  return cone;
}

/// Neighbouring elements: positions in one shape or, with no shape, the numbers themselves.
struct Run {
  std::string shape;
  Shape numbers;
};

std::optional<std::vector<Run>> runs_of(const Draft& draft, const ir::Dims& sizes,
                                        const Strings& shapes) {
  std::vector<Run> runs;
  for (const ir::Dim& size : sizes) {
    std::string source;
    int64_t number = size.is_constant() ? size.value() : 0;
    if (!size.is_constant()) {
      const auto holder = std::ranges::find_if(shapes, [&](const std::string& shape) {
        return std::ranges::count(*sizes_of(draft, shape), size) > 0;
      });
      if (holder == shapes.end()) return std::nullopt;
      source = *holder;
      const ir::Dims& held = *sizes_of(draft, source);
      number = std::ranges::find(held, size) - held.begin();
    }
    if (runs.empty() || runs.back().shape != source) runs.push_back({source});
    runs.back().numbers.push_back(number);
  }
  return runs;
}

}  // namespace

std::string shorten_sizes(Draft& draft, const onnx::Node& node) {
  const ir::Dims* sizes = sizes_of(draft, node.outputs[0]);
  if (sizes == nullptr || sizes->empty() || is(node, "Shape")) return "";
  const ir::Type& type = *draft.type(node.outputs[0]);
  if (type.dtype == DType::Bool || type.rank() > 1) return "";
  const Cone cone = cone_of(draft, node);
  const std::optional<std::vector<Run>> runs = runs_of(draft, *sizes, cone.shapes);
  if (!runs) return "";
  const int64_t cost = std::ssize(*runs) - std::ranges::count(*runs, "", &Run::shape) +
                       (runs->size() > 1 ? 1 : 0) + (type.dtype != DType::Int64 ? 1 : 0);
  if (cost >= cone.cost) return "";
  Strings parts;
  for (const auto& [shape, numbers] : *runs) {
    const std::string listed =
        type.rank() == 0 ? draft.add(Tensor::scalar(numbers[0])) : draft.ints(numbers);
    parts.push_back(shape.empty() ? listed : draft.add("Gather", {shape, listed}));
  }
  const std::string joined = draft.concat(parts);
  return type.dtype == DType::Int64 ? joined : draft.cast(joined, type.dtype);
}

}  // namespace conrod::tools::rewrite
