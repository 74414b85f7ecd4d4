#include "plan/recompute.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace conrod::plan {
namespace {

namespace op = ir::op;
using Nodes = std::vector<ir::Node*>;

constexpr int64_t kMostElements = 1 << 16;
/// They bound the time that a kernel takes to compile, and its arguments.
constexpr size_t kLongestFormula = 96;
constexpr size_t kMostLoads = 64;

bool is_small(const Cluster& cluster) {
  const auto fits = [](const ir::Node* node) {
    const ir::Dims& shape = node->types[0].shape;
    return ir::is_static(shape) && ir::product(shape).value() <= kMostElements;
  };
  return !cluster.is_contraction() && std::ranges::all_of(cluster.nodes, fits);
}

/// Whether it only adds or drops leading axes of size 1, which broadcasting does anyway.
bool changes_only_rank(const ir::Node& node) {
  if (!node.op.is<op::Reshape>()) return false;
  const auto trimmed = [](ir::Dims shape) {
    shape.erase(shape.begin(),
                std::ranges::find_if(shape, [](const ir::Dim& x) { return x != 1; }));
    return shape;
  };
  return trimmed(node.inputs[0].shape()) == trimmed(node.types[0].shape);
}

/// Whether every kernel would get the same bits from it.
bool is_exact(const ir::Node* node) {
  using enum ir::Fn;
  constexpr std::array kChoices = {Cast, Min, Max, Where, Neg, Abs};
  const auto* map = node->op.as<op::Map>();
  return map == nullptr || !is_float(node->types[0].dtype) ||
         std::ranges::count(kChoices, map->fn) > 0;
}

bool is_smooth(const ir::Node* node) {
  using enum ir::Fn;
  constexpr std::array kSteps = {Floor, Ceil, Round, Sign, Mod, Rem, Bitcast};
  const auto* map = node->op.as<op::Map>();
  return map != nullptr && is_float(node->types[0].dtype) &&
         std::ranges::count(kSteps, map->fn) == 0;
}

/// Copies of a float may round apart, as a stored one may be narrowed. That is harmless only if
/// nothing compares them, or decides by them.
bool may_repeat(const ir::Value& value, const Nodes& recipe, const Cluster& reader) {
  if (!is_float(value.dtype())) return std::ranges::all_of(recipe, is_exact);
  return std::ranges::all_of(value.node->users, is_smooth) &&
         std::ranges::all_of(reader.nodes, is_smooth);
}

/// `cluster` with `more` among its Maps, which stay in the order of their `places`.
Cluster with_nodes(Cluster cluster, const Nodes& more, const std::map<ir::Node*, size_t>& places) {
  const int first = cluster.anchor() != nullptr ? 1 : 0;
  Nodes& nodes = cluster.nodes;
  nodes.insert(nodes.end(), more.begin(), more.end());
  std::ranges::sort(nodes.begin() + first, nodes.end(), {},
                    [&](ir::Node* node) { return places.at(node); });
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return cluster;
}

void drop_unread(std::vector<Cluster>& clusters, const Part& part,
                 const std::map<ir::Value, Nodes>& recipes) {
  std::set<ir::Value> read(part.outputs.begin(), part.outputs.end());
  for (auto cluster = clusters.rbegin(); cluster != clusters.rend(); ++cluster) {
    const ir::Value result = cluster->last().output();
    if (recipes.contains(result) && !read.contains(result)) {
      cluster->nodes.clear();
      continue;
    }
    for (const ir::Value& load : cluster->loads()) read.insert(load);
    if (const ir::Node* anchor = cluster->anchor())
      read.insert(anchor->inputs.begin(), anchor->inputs.end());
  }
  std::erase_if(clusters, [](const Cluster& cluster) { return cluster.nodes.empty(); });
}

}  // namespace

void recompute_small_maps(std::vector<Cluster>& clusters, const Part& part) {
  std::map<ir::Node*, size_t> places;
  for (ir::Node* node : part.nodes) places.emplace(node, places.size());
  // The nodes that give a value from stored ones, with no anchor.
  std::map<ir::Value, Nodes> recipes;
  for (Cluster& cluster : clusters) {
    ir::Node& last = cluster.last();
    if (changes_only_rank(last) && recipes.contains(last.inputs[0])) {
      (recipes[last.output()] = recipes.at(last.inputs[0])).push_back(&last);
    }
    if (!last.op.is<op::Map>() || !is_small(cluster)) continue;
    for (const ir::Value& load : cluster.loads()) {
      const auto recipe = recipes.find(load);
      if (recipe == recipes.end() || !may_repeat(load, recipe->second, cluster)) continue;
      Cluster joined = with_nodes(cluster, recipe->second, places);
      if (joined.nodes.size() <= kLongestFormula && joined.loads().size() <= kMostLoads)
        cluster = std::move(joined);
    }
    if (cluster.anchor() == nullptr) recipes[last.output()] = cluster.nodes;
  }
  drop_unread(clusters, part, recipes);
}

}  // namespace conrod::plan
