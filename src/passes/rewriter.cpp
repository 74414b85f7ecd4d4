#include "passes/rewriter.h"

#include <algorithm>

#include "base/error.h"
#include "reference/fold.h"

namespace conrod::passes {
namespace {

/// Every rewrite leaves a right graph, so rules that undo each other can only cost time.
constexpr int kMostRounds = 32;

/// Whether it costs anything to run.
bool does_work(const Node& node) {
  return !node.op.is_view() && !node.op.is<op::Input, op::Constant, op::Sizes, op::Require>();
}

/// Weights that a rule replaces stay until its `Rewriter` ends, so one takes only some of them.
bool sweep_in_parts(ir::Graph& graph, Rewrite rewrite) {
  // Each part walks the graph from its start.
  constexpr int kMostParts = 16;
  constexpr int64_t kFewBytes = 32 << 20;
  const int64_t most_bytes = std::max(kFewBytes, graph.ledger().weight_bytes / 4);
  bool changed = false;
  size_t left = graph.nodes.size();
  for (int part = 1; left > 0; ++part) {
    changed |= Rewriter(graph).sweep_on(rewrite, left, part < kMostParts ? most_bytes : INT64_MAX);
  }
  return changed;
}

}  // namespace

Rewriter::Rewriter(ir::Graph& graph) : Builder(graph, reference::fold) {}

bool Rewriter::lies_ahead(const Node& node) {
  if (!ahead_) {
    ahead_.emplace(graph().nodes.size());
    for (auto later = std::next(current_); later != graph().nodes.end(); ++later)
      ahead_->insert(&*later);
  }
  return ahead_->contains(&node);
}

bool Rewriter::sweep(Rewrite rewrite) {
  size_t left = graph().nodes.size();
  return sweep_on(rewrite, left, INT64_MAX);
}

bool Rewriter::sweep_on(Rewrite rewrite, size_t& left, int64_t most_bytes) {
  auto& nodes = graph().nodes;
  const size_t count = nodes.size();
  const int64_t& folded = graph().ledger().folded_bytes;
  const int64_t folded_before = folded;
  current_ = nodes.begin();
  for (size_t behind = left; behind < count; ++behind) remember(*current_++);
  for (; current_ != nodes.end() && folded - folded_before <= most_bytes; ++current_) {
    if (ahead_) ahead_->erase(&*current_);
    if (retired_.contains(&*current_)) continue;
    before_added_ = current_ == nodes.begin() ? nodes.end() : std::prev(current_);
    set_position(current_);
    set_origins(current_->origins);
    visit(*current_, rewrite);
  }
  left = std::count_if(current_, nodes.end(),
                       [&](const Node& node) { return !retired_.contains(&node); });
  if (changed_ || nodes.size() != count) graph().remove_dead_nodes();
  return changed_;
}

void Rewriter::visit(Node& node, Rewrite rewrite) {
  if (Node* twin = remember(node); twin != nullptr && replace_all(node, twin->outputs())) return;
  // Other nodes' types speak of the symbols that a node binds, so it must stay.
  if (!node.defines.empty() || node.types.empty()) return;
  if (const auto folded = reference::fold(*this, node.op, node.inputs, node.types)) {
    if (replace_all(node, *folded)) return;
  }
  if (node.types.size() != 1) return;
  Value value = node.output();
  for (int step = 0; step < kMostRounds; ++step) {
    const Value better = rewrite(*this, value);
    // A value that nothing else uses can be rewritten again, before its users are looked at.
    const bool fresh = better && better.node->users.empty() && better.node->types.size() == 1;
    if (!better || !replace(value, better) || !fresh) return;
    value = better;
    set_origins(value.node->origins);
  }
}

bool Rewriter::replace_all(Node& node, const Values& values) {
  bool changed = false;
  for (int i = 0; i < std::ssize(values); ++i) {
    if (graph().use_count(node.output(i)) > 0) changed |= replace(node.output(i), values[i]);
  }
  return changed;
}

std::vector<Node*> Rewriter::users(Value value) const {
  std::vector<Node*> found;
  for (Node* user : value.node->users) {
    if (!retired_.contains(user) && std::ranges::count(user->inputs, value) > 0) {
      found.push_back(user);
    }
  }
  return found;
}

Node* Rewriter::only_user(Value value) const {
  Node* only = nullptr;
  for (Node* user : value.node->users) {
    if (user == only || retired_.contains(user)) continue;
    if (only != nullptr) return nullptr;
    only = user;
  }
  return graph().is_output(value) ? nullptr : only;
}

bool Rewriter::replace(Value old_value, Value new_value) {
  if (old_value == new_value) return false;
  const ir::Type& was = old_value.type();
  const ir::Type& is = new_value.type();
  CONROD_CHECK(was.form != is.form || (was.dtype == is.dtype && was.rank() == is.rank()),
               "a rewrite of {} turned {} into {}\n  this is a fault in Conrod: please report it",
               old_value.node->op, was, is);
  if (was != is) return false;
  graph().replace_uses(old_value, new_value);
  revive(*new_value.node);
  bequeath(retire(*old_value.node), *new_value.node);
  changed_ = true;
  return true;
}

bool Rewriter::is_unused(const Node& node) const {
  const auto is_retired = [&](const Node* user) { return retired_.contains(user); };
  return node.defines.empty() && !node.op.is<op::Input>() &&
         std::all_of(node.users.rbegin(), node.users.rend(), is_retired) &&
         std::ranges::count(graph().outputs, &node, &Value::node) == 0;
}

/// Gives the nodes that fall out of use with `node`, the nearest first.
std::vector<Node*> Rewriter::retire(Node& node) {
  std::vector<Node*> fallen;
  const auto consider = [&](Node* candidate) {
    if (is_unused(*candidate) && retired_.insert(candidate).second) fallen.push_back(candidate);
  };
  consider(&node);
  for (size_t i = 0; i < fallen.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    for (const Value& input : fallen[i]->inputs) consider(input.node);
  }
  return fallen;
}

/// The builder may have reused retired nodes, for `node` or for those that the rule added.
void Rewriter::revive(Node& node) {
  std::vector<const Node*> pending = {&node};
  for (auto added = current_; added != graph().nodes.begin() && --added != before_added_;) {
    for (const Value& input : added->inputs) pending.push_back(input.node);
  }
  while (!pending.empty()) {
    const Node* next = pending.back();
    pending.pop_back();
    if (retired_.erase(next) == 0) continue;
    for (const Value& input : next->inputs) pending.push_back(input.node);
  }
}

void Rewriter::bequeath(const std::vector<Node*>& retired, Node& replacement) {
  const bool folded = replacement.op.is<op::Constant>();
  ir::Origins origins;
  for (const bool anchors : {true, false}) {
    for (auto node = retired.rbegin(); node != retired.rend(); ++node) {
      const ir::Op& op = (*node)->op;
      const bool wanted = anchors ? does_work(**node) && !op.is<op::Map>()
                                  : folded || !op.is<op::Constant, op::Sizes>();
      if (wanted) ir::merge_origins(origins, (*node)->origins);
    }
  }
  bool inherited = false;
  for (auto added = current_; added != graph().nodes.begin() && --added != before_added_;) {
    if (!does_work(*added)) continue;
    if (added->origins == this->origins()) added->origins.clear();
    ir::merge_origins(added->origins, origins);
    ir::merge_origins(added->origins, this->origins());
    inherited = true;
  }
  if (!inherited && !replacement.op.is<op::Input>())
    ir::merge_origins(replacement.origins, origins);
}

void rewrite_fully(ir::Graph& graph, Rewrite rewrite) {
  graph.remove_dead_nodes();
  for (int sweep = 0; sweep < kMostRounds; ++sweep) {
    if (!sweep_in_parts(graph, rewrite)) return;
  }
}

void change_subgraphs(ir::Graph& graph, FunctionRef<void(ir::Graph&)> change) {
  for (Node& node : graph.nodes) {
    if (!node.op.is<op::If, op::Loop>()) continue;
    node.op = node.op.with_subgraphs([&](const ir::Subgraph& subgraph) -> ir::Subgraph {
      auto copy = std::make_shared<ir::Graph>(ir::specialise(*subgraph, {}, reference::fold));
      change(*copy);
      return copy;
    });
  }
}

}  // namespace conrod::passes
