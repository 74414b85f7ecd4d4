#include "passes/padded.h"

#include <algorithm>
#include <map>
#include <set>

#include "passes/match.h"
#include "reference/fold.h"

namespace conrod::passes {
namespace {

using Position = ir::Graph::Position;

/// The inputs of a concatenation, with each pair of rows and their padding joined first.
Values paired_parts(ir::Builder& b, const Node& concat) {
  Values parts;
  for (const Value& part : concat.inputs) {
    const bool pads = !parts.empty() && part.from<op::Broadcast>() != nullptr &&
                      !part.dim(0).is_constant() &&
                      (parts.back().dim(0) + part.dim(0)).is_constant();
    if (pads) {
      parts.back() = b.concat({parts.back(), part}, 0);
    } else {
      parts.push_back(part);
    }
  }
  return parts;
}

/// Takes apart the nodes that speak of several counts. The rules join again whatever is left.
void single_out_counts(ir::Graph& graph) {
  ir::Builder b(graph);
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    b.set_position(node);
    b.set_origins(node->origins);
    Values parts;
    if (const auto* sizes = node->op.as<op::Sizes>();
        sizes != nullptr && sizes->values.size() > 1) {
      for (const Dim& size : sizes->values)
        parts.push_back(b(op::Sizes{sizes->dtype, {1}, {size}}));
    } else if (const auto* concat = node->op.as<op::Concat>();
               concat != nullptr && concat->axis == 0 && node->inputs.size() > 2) {
      parts = paired_parts(b, *node);
    }
    if (parts.empty() || parts == node->inputs) continue;
    graph.replace_uses(node->output(), b.reshape(b.concat(parts, 0), node->types[0].shape));
  }
  graph.remove_dead_nodes();
}

/// For each symbol that an Nms binds: that node, and then all that mention the symbol, in order.
std::map<std::string, std::vector<Position>> find_mentions(ir::Graph& graph) {
  std::map<std::string, std::vector<Position>> mentions;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (node->op.is<op::Nms>() && node->defines.size() == 1) mentions[node->defines[0]];
    ir::Symbols symbols = node->needed_symbols();
    for (const Values& values : {node->inputs, node->outputs()}) {
      for (const Value& value : values) {
        for (const Dim& dim : value.shape()) dim.collect_symbols(symbols);
      }
    }
    for (const std::string& name : symbols) {
      if (mentions.contains(name)) mentions[name].push_back(node);
    }
  }
  return mentions;
}

/// The rows that one Nms gives, and the values that have a row for each of them.
class Rows {
 public:
  Rows(ir::Graph& graph, std::vector<Position> nodes)
      : graph_(graph),
        nodes_(std::move(nodes)),
        nms_(*nodes_[0]),
        count_(nms_.op.as<op::Nms>()->count),
        most_(count_.bounds().high) {}

  bool are_only_padded() {
    const Value scores = nms_.inputs[1];
    const std::optional<Dims> limit = ir::known_sizes(nms_.inputs[2]);
    if (scores.dim(0) * scores.dim(1) != 1 || !limit || most_ < 1 || most_ > kMostRows ||
        min(limit->front(), scores.dim(2)) != most_) {
      return false;
    }
    indices_.insert(nms_.output());
    return std::ranges::all_of(nodes_, [&](Position node) {
      if (node->types.size() != 1 || !node->types[0].is_tensor()) return false;
      if (is_count(*node) || is_padding(*node)) return true;
      return !graph_.is_output(node->output()) &&
             (&*node == &nms_ || is_filler(node->output()) || keeps_rows(*node));
    });
  }

  void fix() {
    for (const Position node : nodes_) {
      // Each has a builder of its own, since those of other suppressions lie in between.
      ir::Builder b(graph_, reference::fold);
      b.set_position(node);
      b.set_origins(node->origins);
      if (&*node == &nms_) {
        suppress(b);
      } else if (is_count(*node)) {
        const Value count =
            b.reduce(op::Reduce::Kind::Sum, b.cast(valid_, node->types[0].dtype), {0});
        graph_.replace_uses(node->output(), b.reshape(count, node->types[0].shape));
      } else if (is_padding(*node)) {
        graph_.replace_uses(node->output(), pad(b, *node));
      } else if (!is_filler(node->output())) {
        Values inputs = node->inputs;
        for (Value& input : inputs) input = has_rows(input) ? full_.at(input) : input;
        const auto full = [&](const Dim& dim) { return dim == count_ ? Dim(most_) : dim; };
        full_[node->output()] = b(node->op.with_dims(full), inputs);
      }
    }
  }

 private:
  /// Beyond this, the rows that are left empty could cost more than a wait for their count.
  static constexpr int64_t kMostRows = 1 << 14;

  bool is_fixed(const Dims& dims, int from = 0) const {
    ir::Symbols symbols;
    for (const Dim& dim : std::span(dims).subspan(from)) dim.collect_symbols(symbols);
    return !symbols.contains(*count_.symbol_name());
  }
  bool has_rows(Value value) const {
    return value.rank() > 0 && value.dim(0) == count_ && is_fixed(value.shape(), 1);
  }

  bool is_count(const Node& node) const {
    const auto* sizes = node.op.as<op::Sizes>();
    return sizes != nullptr && sizes->values == Dims{count_} && sizes->dtype != DType::Bool;
  }

  bool is_filler(Value value) const {
    return value.from<op::Broadcast>() != nullptr && !has_rows(value) &&
           ir::product(input_of(value).shape()) == 1 &&
           std::ranges::all_of(value.node->users, [&](Node* user) { return is_padding(*user); });
  }

  bool is_padding(const Node& node) const {
    const Dims& shape = node.types.empty() ? Dims() : node.types[0].shape;
    if (!node.op.is<op::Concat, op::Pad>() || node.inputs.size() != 2 ||
        !has_rows(node.inputs[0]) || !is_fixed(shape) || !ir::proves_at_most(most_, shape[0])) {
      return false;
    }
    const auto* pad = node.op.as<op::Pad>();
    if (pad == nullptr) return node.inputs[1].from<op::Broadcast>() != nullptr;
    return pad->mode == op::Pad::Mode::Constant && is_all(pad->before, 0) &&
           is_all({pad->after.begin() + 1, pad->after.end()}, 0);
  }

  /// Whether each row of its result follows from the same row of its inputs, and cannot fail.
  bool keeps_rows(Node& node) {
    const Value result = node.output();
    if (!has_rows(result) || node.inputs.empty()) return false;
    const Value x = node.inputs[0];
    if (const auto* gather = result.from<op::Gather>()) {
      // The empty rows name the first box.
      return gather->axis == 0 && is_fixed(x.shape()) && ir::proves_at_most(1, x.dim(0)) &&
             indices_.contains(node.inputs[1]);
    }
    const bool moves = node.op.is<op::Slice, op::Reshape>();
    if ((moves || is_map(result, Fn::Cast)) && indices_.contains(x)) indices_.insert(result);
    if (const auto* slice = result.from<op::Slice>()) {
      return has_rows(x) && is_fixed(slice->start) && slice->step[0] == 1;
    }
    const auto follows = [&](Value input) {
      return has_rows(input) ? moves || input.rank() == result.rank()
                             : !moves && is_fixed(input.shape()) &&
                                   (input.rank() < result.rank() || input.dim(0) == 1);
    };
    return (moves || node.op.is<op::Map>()) && std::ranges::all_of(node.inputs, follows);
  }

  void suppress(ir::Builder& b) {
    const Values& in = nms_.inputs;
    const op::Suppress op = {nms_.op.as<op::Nms>()->centre_boxes, most_};
    const Value kept = b.reshape(b(op, {in[0], in[1], in[3], in[4]}), {most_});
    valid_ = b.map(Fn::LessEqual, {b.size(0), kept});
    const Value boxes = b.reshape(b.map(Fn::Max, kept, 0), {most_, 1});
    full_[nms_.output()] = b.concat({b.broadcast(b.size(0), {most_, 2}), boxes}, 1);
  }

  Value pad(ir::Builder& b, const Node& node) const {
    const Value rows = full_.at(node.inputs[0]);
    const Value fill =
        b.reshape(node.op.is<op::Pad>() ? node.inputs[1] : input_of(node.inputs[1]), {});
    Dims column(rows.rank(), 1);
    column[0] = most_;
    const Value filled = b.map(Fn::Where, {b.reshape(valid_, column), rows, fill});
    op::Pad rest = {Dims(rows.rank(), 0), Dims(rows.rank(), 0)};
    rest.after[0] = node.types[0].shape[0] - most_;
    return rest.after[0] == 0 ? filled : b(rest, {filled, fill});
  }

  ir::Graph& graph_;
  std::vector<Position> nodes_;
  Node& nms_;
  Dim count_;
  int64_t most_;
  std::set<Value> indices_;
  Value valid_;
  std::map<Value, Value> full_;
};

}  // namespace

bool fix_padded_sizes(ir::Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.op.is<op::Nms>(); })) {
    return false;
  }
  single_out_counts(graph);
  bool changed = false;
  for (auto& [name, nodes] : find_mentions(graph)) {
    Rows rows(graph, std::move(nodes));
    if (!rows.are_only_padded()) continue;
    rows.fix();
    changed = true;
  }
  if (changed) graph.remove_dead_nodes();
  return changed;
}

}  // namespace conrod::passes
