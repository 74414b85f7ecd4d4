#include "passes/selections.h"

#include <utility>

#include "passes/rewriter.h"
#include "reference/fold.h"

namespace conrod::passes {
namespace {

/// Whether sorting a vector takes less time than the several steps of a scatter.
bool is_short(Value flags) { return ir::proves_at_most(flags.dim(0), 1 << 14); }

/// Makes `count`, which the node to be replaced has bound so far, the number of true flags. Gives
/// the flags as integers.
Value count_flags(ir::Builder& b, Node& node, Value flags, const Dim& count) {
  const Value ones = b.cast(flags, is_short(flags) ? DType::Int32 : DType::Int64);
  b.add(op::ReadSizes{{count}}, {b.reduce(op::Reduce::Kind::Sum, ones, {0})},
        std::exchange(node.defines, {}));
  return ones;
}

/// The positions of the true flags in a vector.
Value positions_of(ir::Builder& b, Node& node, Value flags, const Dim& count) {
  const Dim length = flags.dim(0);
  const Value ones = count_flags(b, node, flags, count);
  if (is_short(flags)) return b.slice(b.add(op::TopK{0, length}, {ones})[1], 0, 0, count);
  const Value before = b(op::Accumulate{.axis = 0, .exclusive = true}, {ones});
  // The other positions all land in one spare place at the end.
  const Value places = b.map(Fn::Where, {flags, before, b.size(length)});
  const Value room = b.broadcast(b.size(0), {length + 1});
  return b.slice(b(op::ScatterElements{0}, {room, places, b(op::Iota{length})}), 0, 0, count);
}

/// Row-major `positions` in `shape` as one vector of coordinates for each axis.
Values coordinates_of(ir::Builder& b, Value positions, const Dims& shape) {
  Values coordinates;
  for (size_t axis = 0; const Dim& stride : ir::dense_strides(shape)) {
    const Value outer = b.map(Fn::Div, {positions, b.size(stride)});
    coordinates.push_back(axis == 0 ? outer : b.map(Fn::Rem, {outer, b.size(shape[axis])}));
    ++axis;
  }
  return coordinates;
}

Value spell_non_zero(ir::Builder& b, Node& node) {
  const Dim count = node.op.as<op::NonZero>()->count;
  const Value x = node.inputs[0];
  const Value flags = b.reshape(b.cast(x, DType::Bool), {ir::product(x.shape())});
  Values rows = coordinates_of(b, positions_of(b, node, flags, count), x.shape());
  for (Value& row : rows) row = b.reshape(row, {1, count});
  return b.concat(rows, 0);
}

Value spell_nms(ir::Builder& b, Node& node) {
  const op::Nms& op = *node.op.as<op::Nms>();
  const Values& in = node.inputs;
  const Dim limit = min(max(b.read_sizes(in[2])[0], 0), in[1].dim(2));
  const Value kept = b(op::Suppress{op.centre_boxes, limit}, {in[0], in[1], in[3], in[4]});
  const Value boxes = b.reshape(kept, {ir::product(kept.shape())});
  const Value flags = b.map(Fn::LessEqual, {b.size(0), boxes});
  Values columns;
  if (kept.dim(0) * kept.dim(1) == 1) {
    // The boxes of a single class lie at the front already.
    count_flags(b, node, flags, op.count);
    columns.assign(2, b.broadcast(b.size(0), {op.count}));
    columns.push_back(b.slice(boxes, 0, 0, op.count));
  } else {
    const Value positions = positions_of(b, node, flags, op.count);
    columns = coordinates_of(b, positions, kept.shape());
    columns[2] = b(op::Gather{0}, {boxes, positions});
  }
  for (Value& column : columns) column = b.reshape(column, {op.count, 1});
  return b.concat(columns, 1);
}

}  // namespace

ir::Symbols spell_selections(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs) {
  ir::Symbols counts;
  ir::Builder builder(graph, reference::fold);
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (!node->op.is<op::NonZero, op::Nms>() || runs(*node)) continue;
    if (node->inputs[0].rank() == 0 || node->inputs[0].dtype() == DType::String) continue;
    builder.set_position(node);
    builder.set_origins(node->origins);
    counts.insert(node->defines.begin(), node->defines.end());
    const auto spell = node->op.is<op::Nms>() ? spell_nms : spell_non_zero;
    graph.replace_uses(node->output(), spell(builder, *node));
  }
  graph.remove_dead_nodes();
  return counts;
}

}  // namespace conrod::passes
