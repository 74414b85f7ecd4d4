#include "tools/serving/rows.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace conrod::tools {
namespace {

using ir::Dim;
using ir::Dims;
using ir::Node;
using ir::Value;
namespace op = ir::op;

/// Where the rows lie in a value: along `axis`, which is `outer` times all the rows in turn, each
/// of them some elements long.
struct Rows {
  int axis;
  Dim outer = 1;
};

/// Gives the free first axis of every input one size.
ir::Substitution first_axes_as(const ir::Graph& graph, const Dim& size) {
  ir::Substitution substitution;
  for (const Value input : graph.inputs) {
    const std::string* name = input.rank() > 0 ? input.dim(0).symbol_name() : nullptr;
    if (name != nullptr) substitution.emplace(*name, size);
  }
  return substitution;
}

std::optional<Dim> exact_quotient(const Dim& a, const Dim& b) {
  const Dim quotient = a / b;
  return quotient * b == a ? std::optional(quotient) : std::nullopt;
}

/// Follows the rows through a graph. Every value is either the same for all requests, or has
/// `Rows`. What no rule here vouches for ends the proof.
class Proof {
 public:
  explicit Proof(const ir::Graph& graph)
      : count_(Dim::symbol(kCount, {1, ir::kMaxSize})),
        joined_(first_axes_as(graph, count_)),
        single_(first_axes_as(graph, 1)) {}

  bool admits(const Node& node) {
    if (const auto* require = node.op.as<op::Require>()) return holds_at_any_count(*require);
    // These may draw random numbers or read sizes, and nothing shows it from outside.
    if (node.op.is<op::Host, op::Deferred, op::If, op::Loop>()) return false;

    const bool takes_rows = std::ranges::any_of(node.inputs, [&](Value x) { return rows_of(x); });
    const bool gives_rows = node.op.is<op::Input>() || takes_rows || fields_vary(node.op);
    if (!gives_rows) return true;
    if (fields_vary(node.op) && !node.op.is<op::Input>() && !node.op.is_view()) return false;

    for (int i = 0; i < std::ssize(node.types); ++i) {
      const ir::Type& output = node.types[i];
      const std::optional<int> axis = row_axis(output);
      if (!axis) return false;
      const std::optional<Dim> outer = outer_after(node, output, *axis);
      if (!outer) return false;
      rows_.emplace(Place(&node, i), Rows{*axis, *outer});
    }
    return !node.types.empty();
  }

  bool is_plain_rows(Value value) const {
    const Rows* rows = rows_of(value);
    return rows != nullptr && rows->axis == 0 && joined(value.dim(0)) == count_;
  }

 private:
  using Place = std::pair<const Node*, int>;
  /// No name in a model is empty.
  static constexpr const char* kCount = "";

  Dim joined(const Dim& dim) const { return dim.substitute(joined_); }

  bool varies(const Dim& dim) const {
    ir::Symbols symbols;
    joined(dim).collect_symbols(symbols);
    return symbols.contains(kCount);
  }

  bool fields_vary(const ir::Op& operation) const {
    bool any = false;
    operation.for_each_dim([&](const Dim& dim) { any = any || varies(dim); });
    return any;
  }

  const Rows* rows_of(Value value) const {
    const auto found = rows_.find({value.node, value.index});
    return found != rows_.end() ? &found->second : nullptr;
  }

  /// The only axis that grows with the rows, if it does so in proportion.
  std::optional<int> row_axis(const ir::Type& type) const {
    const auto grows = [&](const Dim& dim) { return varies(dim); };
    if (!type.is_tensor() || std::ranges::count_if(type.shape, grows) != 1) return std::nullopt;
    const auto dim = std::ranges::find_if(type.shape, grows);
    if (joined(*dim) != count_ * dim->substitute(single_)) return std::nullopt;
    return static_cast<int>(dim - type.shape.begin());
  }

  /// A request that is refused alone must not be accepted in company.
  bool holds_at_any_count(const op::Require& require) const {
    using enum op::Require::Relation;
    if (!varies(require.a) && !varies(require.b)) return true;
    const Dim a = joined(require.a);
    const Dim b = joined(require.b);
    if (a == b || (require.relation == AtMost && proves_at_most(a, b))) return true;
    // Two sizes that both grow in proportion compare at any count as they do at one row.
    const bool in_proportion =
        a == count_ * require.a.substitute(single_) && b == count_ * require.b.substitute(single_);
    return in_proportion && (require.relation == Equal || require.relation == AtMost);
  }

  /// `Rows::outer` of an output whose rows are along `axis`, if they are still apart there.
  std::optional<Dim> outer_after(const Node& node, const ir::Type& output, int axis) const {
    if (node.op.is<op::Reshape>()) return reshaped(node.inputs[0], output, axis);
    std::optional<Dim> outer;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Rows* rows = rows_of(node.inputs[i]);
      if (rows == nullptr) continue;
      if (!carries(node, i, rows->axis, axis) || rows->outer != outer.value_or(rows->outer) ||
          joined(node.inputs[i].dim(rows->axis)) != joined(output.shape[axis])) {
        return std::nullopt;
      }
      outer = rows->outer;
    }
    // Rows arise only from an input, or from repeating what all share.
    if (!outer && node.op.is<op::Input, op::Broadcast>()) return 1;
    return outer;
  }

  std::optional<Dim> reshaped(Value input, const ir::Type& output, int axis) const {
    const Rows* rows = rows_of(input);
    if (rows == nullptr) return std::nullopt;
    const auto before = [&](const ir::Type& type, int end) {
      return joined(ir::product(Dims(type.shape.begin(), type.shape.begin() + end)));
    };
    auto outer =
        exact_quotient(before(input.type(), rows->axis) * rows->outer, before(output, axis));
    if (!outer || !exact_quotient(output.shape[axis].substitute(single_), *outer))
      return std::nullopt;
    return outer;
  }

  /// Whether each place along axis `to` of the result reads, of input `index`, only the same place
  /// along its axis `from`.
  bool carries(const Node& node, int index, int from, int to) const {
    using enum ir::OpKind;
    const ir::Op& operation = node.op;
    const int rank = node.inputs[index].rank();
    const bool aligned = rank - from == node.types[0].rank() - to;
    const auto spares = [&](int worked_on) { return from == to && from != worked_on; };
    const auto spares_all = [&](const ir::Axes& axes) { return std::ranges::all_of(axes, spares); };
    const auto all_have_rows = [&] {
      return std::ranges::all_of(node.inputs, [&](Value x) { return rows_of(x); });
    };
    switch (operation.kind()) {
      case Map:
      case Broadcast: return aligned;
      case Transpose: return operation.as<op::Transpose>()->order[to] == from;
      case Slice: {
        const op::Slice& slice = *operation.as<op::Slice>();
        return from == to && joined(slice.start[from]) == 0 && slice.step[from] == 1 &&
               std::ranges::none_of(slice.start, [&](const Dim& dim) { return varies(dim); });
      }
      case Pad: return index == 0 && from == to;
      case Concat: return spares(operation.as<op::Concat>()->axis) && all_have_rows();
      case Gather: {
        const int axis = operation.as<op::Gather>()->axis;
        if (index == 1) return to == axis + from;
        return from < axis ? from == to : from > axis && aligned;
      }
      case GatherElements:
        return spares(operation.as<op::GatherElements>()->axis) && all_have_rows();
      case Reduce: return from == to && spares_all(operation.as<op::Reduce>()->axes);
      case Norm: return from == to && spares_all(operation.as<op::Norm>()->axes);
      case ArgReduce: return spares(operation.as<op::ArgReduce>()->axis);
      case Accumulate: return spares(operation.as<op::Accumulate>()->axis);
      case TopK: return spares(operation.as<op::TopK>()->axis);
      case Softmax: return spares(operation.as<op::Softmax>()->axis);
      case MatMul: return aligned && from != rank - 1 - index;
      case Attention: return aligned && from < rank - 2;
      case Conv:
      case ConvTranspose:
      case Pool: return index == 0 && from == 0 && to == 0;
      default: return false;
    }
  }

  Dim count_;
  ir::Substitution joined_;
  ir::Substitution single_;
  std::map<Place, Rows> rows_;
};

}  // namespace

std::optional<std::string> batching_obstacle(const ir::Graph& graph) {
  const auto has_free_first_axis = [](Value input) {
    return input.rank() > 0 && input.dim(0).symbol_name() != nullptr;
  };
  if (graph.inputs.empty() || !std::ranges::all_of(graph.inputs, has_free_first_axis)) {
    return "not every input has a free first axis";
  }
  Proof proof(graph);
  for (const Node& node : graph.nodes) {
    if (proof.admits(node)) continue;
    if (node.op.is<op::Input>()) return "the first axis of an input shares its name with another";
    return fmt::format("{} may mix rows, or depend on their number",
                       node.origins.empty() ? "the model" : to_string(*node.origins.front()));
  }
  if (!std::ranges::all_of(graph.outputs, [&](Value y) { return proof.is_plain_rows(y); })) {
    return "not every output has the rows as its first axis";
  }
  return std::nullopt;
}

bool starts_with_row(const ir::Graph& graph, const ir::Type& output) {
  return output.rank() > 0 && output.shape[0].substitute(first_axes_as(graph, 1)) == 1;
}

}  // namespace conrod::tools
