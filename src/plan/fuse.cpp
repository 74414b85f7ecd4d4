#include "plan/fuse.h"

#include <algorithm>

#include "ir/flat_map.h"

namespace conrod::plan {
namespace {

namespace op = ir::op;

/// Bounds a kernel's arguments and the time that it takes to compile.
constexpr size_t kMostNodes = 48;

bool takes_epilogue(const ir::Node& node) {
  return node.types.size() == 1 && !node.op.is_view() &&
         !node.op
              .is<op::Constant, op::Concat, op::ScatterElements, op::ScatterNd, op::Accumulate>();
}

/// Whether a Map combines a constant with a contraction that nothing else reads. It costs nothing
/// there, while among another anchor's Maps it would be one more operand.
bool is_bias(const ir::Node& map) {
  const auto is_own_contraction = [](const ir::Value& input) {
    return input.node->op.is<op::Conv, op::ConvTranspose, op::MatMul, op::CodedMatMul>() &&
           input.node->users.size() == 1;
  };
  return std::ranges::any_of(map.inputs, is_own_contraction) &&
         std::ranges::any_of(map.inputs, &ir::Value::constant);
}

/// For each product of bytes, and each Map that takes its sums towards bytes again: that product.
/// Those Maps must stay with it, or its wide sums would have to be stored.
ir::NodeMap<const ir::Node*> find_byte_products(const Part& part) {
  ir::NodeMap<const ir::Node*> products;
  for (const ir::Node* node : part.nodes) {
    if (ir::multiplies_bytes(*node)) {
      products[node] = node;
    } else if (node->op.is<op::Map>()) {
      const auto sums = std::ranges::find_if(node->inputs, [&](const ir::Value& input) {
        return products.contains(input.node) && input.node->users.size() == 1 &&
               size_of(input.dtype()) > 1 && input.shape() == node->types[0].shape;
      });
      if (sums != node->inputs.end()) products[node] = products.at(sums->node);
    }
  }
  return products;
}

}  // namespace

ir::Values Cluster::loads() const {
  ir::Values values;
  for (const ir::Node* node : nodes) {
    if (node == anchor()) continue;
    for (const ir::Value& input : node->inputs) {
      if (std::ranges::count(nodes, input.node) + std::ranges::count(values, input) == 0) {
        values.push_back(input);
      }
    }
  }
  return values;
}

std::vector<Cluster> fuse(const Part& part) {
  struct Growing {
    std::vector<ir::Node*> maps;
    ir::Node* anchor = nullptr;
    /// The byte product for which it keeps the anchor's place.
    const ir::Node* awaited = nullptr;
  };
  std::vector<Growing> growing;
  ir::NodeMap<size_t> homes;
  ir::NodeSet stored(part.outputs.size());
  for (const ir::Value& output : part.outputs) stored.insert(output.node);
  const auto byte_products = find_byte_products(part);
  const auto product_of = [&](const ir::Node* map) {
    return byte_products.contains(map) ? byte_products.at(map) : nullptr;
  };

  // Walking backwards, a node joins its users if they are all Maps of one cluster and its shape.
  const auto home_of_users = [&](const ir::Node& node) -> std::optional<size_t> {
    if (stored.contains(&node) || node.users.empty() || !takes_epilogue(node)) return std::nullopt;
    const size_t* first = homes.find(node.users[0]);
    const auto alike = [&](const ir::Node* user) {
      const size_t* home = homes.find(user);
      return home != nullptr && *home == *first && user->op.is<op::Map>() &&
             user->types[0].shape == node.types[0].shape;
    };
    if (first == nullptr || !std::ranges::all_of(node.users, alike)) return std::nullopt;
    const Growing& cluster = growing[*first];
    const ir::Node* own = node.op.is<op::Map>() ? product_of(&node) : &node;
    const ir::Node* other = cluster.anchor != nullptr ? cluster.anchor : cluster.awaited;
    if (own != nullptr && other != nullptr && own != other) return std::nullopt;
    const bool has_room = node.op.is<op::Map>() ? cluster.maps.size() < kMostNodes &&
                                                      !(cluster.anchor != nullptr && is_bias(node))
                                                : cluster.anchor == nullptr;
    return has_room ? std::optional(*first) : std::nullopt;
  };
  for (auto at = part.nodes.rbegin(); at != part.nodes.rend(); ++at) {
    ir::Node* node = *at;
    const size_t home = homes[node] = home_of_users(*node).value_or(growing.size());
    if (home == growing.size()) growing.emplace_back();
    if (node->op.is<op::Map>()) {
      growing[home].maps.push_back(node);
      if (const ir::Node* product = product_of(node)) growing[home].awaited = product;
    } else {
      growing[home].anchor = node;
    }
  }

  std::vector<Cluster> clusters;
  for (auto at = growing.rbegin(); at != growing.rend(); ++at) {
    if (at->anchor != nullptr) at->maps.push_back(at->anchor);
    clusters.push_back({{at->maps.rbegin(), at->maps.rend()}});
  }
  return clusters;
}

}  // namespace conrod::plan
