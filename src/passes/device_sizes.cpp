#include "passes/device_sizes.h"

#include <algorithm>
#include <set>

#include "passes/twins.h"
#include "reference/fold.h"

namespace conrod::passes {
namespace {

ir::Symbols symbols_of(Node& node) {
  ir::Symbols symbols = node.needed_symbols();
  symbols.insert(node.defines.begin(), node.defines.end());
  for (const Values& values : {node.inputs, node.outputs()}) {
    for (const Value& value : values) {
      for (const Dim& dim : value.shape()) dim.collect_symbols(symbols);
    }
  }
  return symbols;
}

ir::Symbols among(ir::Symbols symbols, const ir::Symbols& others) {
  std::erase_if(symbols, [&](const std::string& name) { return !others.contains(name); });
  return symbols;
}

/// Adds the symbols that are read from values which depend on `counts`.
ir::Symbols with_followers(ir::Graph& graph, ir::Symbols counts) {
  std::set<const Node*> dependent;
  for (Node& node : graph.nodes) {
    const auto depends = [&](const Value& input) { return dependent.contains(input.node); };
    if (std::ranges::none_of(node.inputs, depends) && among(symbols_of(node), counts).empty())
      continue;
    dependent.insert(&node);
    if (node.op.is<op::ReadSizes>()) counts.insert(node.defines.begin(), node.defines.end());
  }
  return counts;
}

/// Adds beside the graph's nodes the work that holds `symbols` on the device. Nothing uses it until
/// `commit`.
class Attempt {
 public:
  Attempt(ir::Graph& graph, const ir::Symbols& symbols, const ir::Symbols& counts)
      : graph_(graph), b_(graph, reference::fold), symbols_(symbols), counts_(counts) {}

  /// Gives the symbols that the host needs after all.
  ir::Symbols run(FunctionRef<bool(const Node&)> runs) {
    ir::Symbols needed;
    for (const Value& output : graph_.outputs) {
      for (const Dim& dim : output.shape()) dim.collect_symbols(needed);
    }
    for (auto node = graph_.nodes.begin(); node != graph_.nodes.end(); ++node) {
      ir::Symbols mentioned = among(symbols_of(*node), symbols_);
      if (mentioned.empty()) continue;
      b_.set_position(node);
      b_.set_origins(node->origins);
      try {
        CONROD_CHECK(node->types.empty() || runs(*node), "it runs on the host");
        translate(*node);
      } catch (const Error&) {
        needed.merge(symbols_of(*node));
      }
    }
    return among(needed, symbols_);
  }

  void commit() {
    for (const auto& [value, twin] : replacements_) graph_.replace_uses(value, twin);
    b_.set_position(graph_.nodes.end());
    for (const Pending& check : checks_) {
      b_.set_origins(check.origins);
      b_(op::Check{check.message}, {check.holds, check.a, check.b});
    }
    graph_.nodes.remove_if([&](const Node& node) { return requirements_.contains(&node); });
    graph_.remove_dead_nodes();
  }

 private:
  using Relation = op::Require::Relation;
  struct Pending {
    Value holds;
    Value a;
    Value b;
    std::string message;
    ir::Origins origins;
  };

  void translate(Node& node) {
    if (const auto* read = node.op.as<op::ReadSizes>())
      return bind(read->symbols, twins_.twin_of(node.inputs[0]));
    if (const auto* fact = node.op.as<op::Require>()) {
      requirements_.insert(&node);
      return check(*fact);
    }
    for (int i = 0; const Value& twin : twins_.add(node)) {
      const Value value = node.output(i++);
      if (sizes_.holds(value.shape())) continue;
      CONROD_CHECK(twin.type() == value.type(), "its shape is not known to stay");
      replacements_[value] = twin;
    }
  }

  void bind(const Dims& symbols, Value integers) {
    const Value all = b_.reshape(b_.cast(integers, DType::Int64), {std::ssize(symbols)});
    for (int64_t i = 0; const Dim& symbol : symbols) {
      CONROD_CHECK(symbol.symbol_name() != nullptr && sizes_.holds(symbol), "the host reads it");
      sizes_.bind(*symbol.symbol_name(), b_.reshape(b_.slice(all, 0, i++, 1), {}));
      if (counts_.contains(*symbol.symbol_name())) continue;
      const auto [low, high] = symbol.bounds();
      if (low != INT64_MIN)
        check({low, Relation::AtMost, symbol, "a number of at least {} is needed, not {}"});
      if (high != INT64_MAX)
        check({symbol, Relation::AtMost, high, "it is given {} where at most {} is needed"});
    }
  }

  void check(const op::Require& fact) {
    const Value x = sizes_.value_of(fact.a);
    const Value y = sizes_.value_of(fact.b);
    Value holds = b_.map(fact.relation == Relation::AtMost ? Fn::LessEqual : Fn::Equal, {x, y});
    if (fact.relation == Relation::AtMost || fact.relation == Relation::Equal) {
      sizes_.bound(fact.a, fact.b);
    } else {
      holds = b_.map(Fn::Or, {holds, b_.map(Fn::Equal, x, 1)});
      if (fact.relation == Relation::Broadcastable)
        holds = b_.map(Fn::Or, {holds, b_.map(Fn::Equal, y, 1)});
    }
    checks_.push_back({holds, x, y, fact.message, b_.origins()});
  }

  ir::Graph& graph_;
  ir::Builder b_;
  const ir::Symbols& symbols_;
  const ir::Symbols& counts_;
  HeldSizes sizes_{b_, symbols_};
  Twins twins_{b_, sizes_};
  std::map<Value, Value> replacements_;
  std::set<const Node*> requirements_;
  std::vector<Pending> checks_;
};

}  // namespace

bool keep_sizes_on_device(ir::Graph& graph, const ir::Symbols& counts,
                          FunctionRef<bool(const ir::Node&)> runs) {
  constexpr int kMostAttempts = 3;
  if (counts.empty() || !runs({.op = op::Check{}})) return false;
  ir::Symbols symbols = with_followers(graph, counts);
  for (int tried = 0; tried < kMostAttempts && !symbols.empty(); ++tried) {
    Attempt attempt(graph, symbols, counts);
    const ir::Symbols needed = attempt.run(runs);
    if (needed.empty()) {
      attempt.commit();
      return true;
    }
    graph.remove_dead_nodes();
    for (const std::string& name : needed) symbols.erase(name);
  }
  return false;
}

}  // namespace conrod::passes
