#include "lower/control.h"

#include "base/error.h"
#include "lower/context.h"
#include "reference/fold_later.h"

namespace conrod::lower {
namespace {

using Types = std::vector<ir::Type>;

constexpr int64_t kMostUnrolledTrips = 32;
/// Unrolling stops once the trips so far have added this many nodes.
constexpr size_t kMostUnrolledNodes = 4000;
/// The same for operations that were asked for, which counts those that folded too.
constexpr int64_t kMostUnrolledOperations = 32'000;

std::optional<Dim> known_scalar(Expr value) {
  const std::optional<Dims> known = known_sizes(value);
  return known && known->size() == 1 ? std::optional((*known)[0]) : std::nullopt;
}

/// A null condition holds.
std::optional<bool> known_truth(Expr condition) {
  if (!condition) return true;
  const std::optional<Dim> known = known_scalar(condition);
  return known && known->is_constant() ? std::optional(*known != 0) : std::nullopt;
}

/// Constants and sizes are made again inside a subgraph, where they can still fold.
bool is_passed(const Expr& value) { return value && !value.node->op.is<op::Constant, op::Sizes>(); }

Exprs with_passed(Exprs arguments, const Exprs& captured) {
  std::ranges::copy_if(captured, std::back_inserter(arguments), is_passed);
  return arguments;
}

/// A subgraph in the making.
class Inner {
 public:
  explicit Inner(ir::Builder& outer)
      : graph_(std::make_shared<ir::Graph>(&outer.graph())), builder(*graph_, outer.folder()) {
    builder.set_origins(outer.origins());
  }

  Expr input(const ir::Type& type, std::vector<std::string> defines = {}) {
    return {builder, builder.input(type, std::move(defines))};
  }

  Exprs capture(const Exprs& outer) {
    Exprs inner;
    for (const Expr& value : outer) {
      reference::fold_now(*graph_, value);
      inner.push_back(is_passed(value) ? input(value.type())
                      : value          ? add(builder, value.node->op, {})[0]
                                       : Expr());
    }
    return inner;
  }

  ir::Subgraph finish(const Exprs& outputs) {
    graph_->outputs = values_of(outputs);
    graph_->remove_dead_nodes();
    return graph_;
  }

  /// Whether `dim` has a meaning outside.
  bool is_outer(const Dim& dim) const {
    ir::Symbols symbols;
    dim.collect_symbols(symbols);
    return symbols.empty() || std::ranges::none_of(graph_->nodes, [&](const ir::Node& node) {
             return std::ranges::any_of(node.defines,
                                        [&](const std::string& s) { return symbols.contains(s); });
           });
  }

 private:
  std::shared_ptr<ir::Graph> graph_;

 public:
  ir::Builder builder;
};

/// Results that raise `error`, for a branch that cannot run but may never be entered.
Exprs failing(ir::Builder& builder, const Error& error, size_t count) {
  const auto raise = [error](const Data&, const ir::Binding&) -> Data { throw error; };
  builder.set_origins({});
  return add(builder,
             op::Host{"fail", std::make_shared<ir::HostFunction>(raise),
                      Types(count, ir::Type::opaque()), false},
             {});
}

bool are_alike(const ir::Type& a, const ir::Type& b) {
  return a.is_tensor() && b.is_tensor() && a.dtype == b.dtype && a.rank() == b.rank();
}

/// The type that covers both. Sizes on which they differ become symbols, which join `defines`.
ir::Type cover(const Inner& inner, const ir::Type& a, const ir::Type& b, Dims& defines) {
  if (!are_alike(a, b)) return ir::Type::opaque();
  ir::Type both = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] == b.shape[axis] && inner.is_outer(a.shape[axis])) continue;
    both.shape[axis] = defines.emplace_back(inner.builder.graph().fresh_symbol());
  }
  return both;
}

struct Arm {
  Arm(ir::Builder& outer, const Exprs& captured, Branch branch) : inner(outer) {
    const Exprs inputs = inner.capture(captured);
    try {
      results = branch(inner.builder, inputs);
    } catch (const Error& error) {
      failure = error;
    } catch (const Unsupported&) {
      is_unsupported = true;  // the other branch may have problems of its own to record
    }
  }

  ir::Subgraph finish(size_t count) {
    return inner.finish(failure ? failing(inner.builder, *failure, count) : results);
  }

  Inner inner;
  Exprs results;
  std::optional<Error> failure;
  bool is_unsupported = false;
};

std::optional<Exprs> unroll(ir::Builder& builder, Expr limit, Expr condition, Exprs carried,
                            const Exprs& captured, LoopBody body) {
  const std::optional<Dim> known_limit = limit ? known_scalar(limit) : Dim(INT64_MAX);
  if (!known_limit || !known_limit->is_constant()) return std::nullopt;
  const size_t most_nodes = builder.graph().nodes.size() + kMostUnrolledNodes;
  // Unrolling is never needed, so it leaves half of the allowance to what is.
  const ir::Ledger& ledger = builder.graph().ledger();
  const int64_t most_operations =
      std::min(ledger.operations + kMostUnrolledOperations, ledger.most_operations / 2);
  const int64_t most_trips = known_limit->value();
  if (!condition && most_trips > kMostUnrolledTrips) return std::nullopt;
  std::vector<Exprs> layers;
  int64_t trips = 0;
  for (; trips < most_trips && known_truth(condition) != false; ++trips) {
    if (!known_truth(condition) || trips == kMostUnrolledTrips ||
        builder.graph().nodes.size() > most_nodes || ledger.operations > most_operations) {
      return std::nullopt;
    }
    TripResults results =
        body({builder, constant(builder, Tensor::scalar(trips)), carried, captured});
    condition = results.condition;
    carried = std::move(results.carried);
    layers.resize(results.stacked.size());
    for (size_t i = 0; i < layers.size(); ++i) {
      if (!results.stacked[i].type().is_tensor()) return std::nullopt;
      layers[i].push_back(results.stacked[i]);
    }
  }
  // Only the body can tell the types of what is stacked.
  if (trips == 0) return std::nullopt;
  for (const Exprs& layer : layers) carried.push_back(stack(layer, 0));
  return carried;
}

/// The type of a carried value, which widens until it covers every trip.
struct Carried {
  ir::Type type;
  std::vector<bool> varies;

  /// The type with fresh symbols for the sizes that vary.
  ir::Type instance(const ir::Graph& graph, Dims& defines) const {
    ir::Type fresh = type;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (varies[axis]) fresh.shape[axis] = defines.emplace_back(graph.fresh_symbol());
    }
    return fresh;
  }

  /// True if it had to widen.
  bool widen_for(const ir::Type& next) {
    if (!type.is_tensor()) return false;
    if (!are_alike(type, next)) {
      type = ir::Type::opaque();
      return true;
    }
    const std::vector<bool> before = varies;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape[axis] != next.shape[axis]) varies[axis] = true;
    }
    return varies != before;
  }
};

TripResults lower_trip(Inner& inner, const std::vector<Carried>& state, const Exprs& captured,
                       LoopBody body) {
  Trip trip{inner.builder, inner.input({DType::Int64})};
  inner.input({DType::Bool});
  for (const Carried& carried : state) {
    Dims symbols;
    const ir::Type type = carried.instance(inner.builder.graph(), symbols);
    std::vector<std::string> names;
    for (const Dim& symbol : symbols) names.push_back(*symbol.symbol_name());
    trip.carried.push_back(inner.input(type, names));
  }
  trip.captured = inner.capture(captured);
  return body(trip);
}

Expr yes(ir::Builder& builder) { return constant(builder, Tensor::scalar(true)); }

/// The types of a loop's results. `trips` is null if only a run can count them.
Types loop_results(const Inner& inner, const std::vector<Carried>& state, const Exprs& stacked,
                   std::optional<Dim> trips, Dims& defines) {
  const ir::Graph& graph = inner.builder.graph();
  Types types;
  for (const Carried& carried : state) types.push_back(carried.instance(graph, defines));
  for (const Expr& layer : stacked) {
    ir::Type& type = types.emplace_back(cover(inner, layer.type(), layer.type(), defines));
    if (!type.is_tensor()) continue;
    if (!trips) trips = defines.emplace_back(graph.fresh_symbol());
    type.shape.insert(type.shape.begin(), *trips);
  }
  return types;
}

}  // namespace

Expr Trip::item(Expr x) const {
  const std::optional<Dim> known = known_scalar(number);
  return known ? pick(x, 0, *known) : gather(x, 0, number);
}

Exprs choose(Expr condition, const Exprs& captured, Branch then, Branch otherwise) {
  ir::Builder& builder = *condition.builder;
  if (const std::optional<bool> holds = known_truth(condition)) {
    return (*holds ? then : otherwise)(builder, captured);
  }
  Arm a(builder, captured, then);
  Arm b(builder, captured, otherwise);
  if (a.is_unsupported || b.is_unsupported) throw Unsupported();
  // The second attempt throws the error as it was, which a copy has lost the class of.
  if (a.failure && b.failure) return then(builder, captured);
  const Arm& first = a.failure ? b : a;
  const Arm& second = b.failure ? a : b;
  const size_t count = first.results.size();
  CONROD_CHECK(second.results.size() == count, "one branch gives {} outputs and the other {}",
               count, second.results.size());
  Dims defines;
  Types types;
  for (size_t i = 0; i < count; ++i) {
    types.push_back(cover(first.inner, first.results[i].type(), second.results[i].type(), defines));
  }
  return add(builder, op::If{a.finish(count), b.finish(count), types},
             with_passed({condition}, captured), defines);
}

Exprs repeat(ir::Builder& builder, Expr limit, Expr condition, const Exprs& carried,
             const Exprs& captured, LoopBody body) {
  if (auto results = unroll(builder, limit, condition, carried, captured, body)) return *results;
  std::vector<Carried> state;
  for (const Expr& value : carried)
    state.push_back({value.type(), std::vector(value.rank(), false)});
  while (true) {
    Inner inner(builder);
    const TripResults trip = lower_trip(inner, state, captured, body);
    bool widened = false;
    for (size_t i = 0; i < state.size(); ++i) widened |= state[i].widen_for(trip.carried[i].type());
    if (widened) continue;

    std::optional<Dim> trips;
    if (limit && known_truth(condition) == true && known_truth(trip.condition) == true) {
      if (const std::optional<Dim> known = known_scalar(limit)) trips = max(*known, 0);
    }
    Dims defines;
    const Types types = loop_results(inner, state, trip.stacked, trips, defines);
    Exprs outputs = {trip.condition ? trip.condition : yes(inner.builder)};
    outputs.insert(outputs.end(), trip.carried.begin(), trip.carried.end());
    outputs.insert(outputs.end(), trip.stacked.begin(), trip.stacked.end());
    Exprs arguments = {limit ? limit : constant(builder, Tensor::scalar<int64_t>(INT64_MAX)),
                       condition ? condition : yes(builder)};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    return add(builder, op::Loop{inner.finish(outputs), static_cast<int>(state.size()), types},
               with_passed(arguments, captured), defines);
  }
}

}  // namespace conrod::lower
