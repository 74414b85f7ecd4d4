// Composite operations in terms of simpler ones.
#include <algorithm>

#include "passes/blends.h"
#include "passes/device_sizes.h"
#include "passes/integers.h"
#include "passes/match.h"
#include "passes/optimise.h"
#include "passes/selections.h"

namespace conrod::passes {
namespace {

Value spell_attention(Rewriter& b, const op::Attention& op, const Values& inputs) {
  // Scores in a narrow type could overflow where the whole operation would not.
  const DType dtype = inputs[0].dtype();
  const auto input = [&](int i) {
    return dtype == DType::Float64 ? inputs[i] : b.cast(inputs[i], DType::Float32);
  };
  Value scores = b.matmul(input(0), b.transpose_matrix(input(1)));
  if (op.scale != 1) scores = b.map(Fn::Mul, scores, op.scale);
  if (inputs.size() > 3) scores = b.map(Fn::Add, {scores, input(3)});
  return b.cast(b.matmul(b(op::Softmax{scores.rank() - 1}, {scores}), input(2)), dtype);
}

/// Puts `stride - 1` zeros after each element along the spatial axes.
Value spread(Rewriter& b, Value x, const Shape& stride) {
  if (std::ranges::max(stride) == 1) return x;
  Dims apart = {x.dim(0), x.dim(1)};
  Dims zeros = {0, 0};
  Dims joined = apart;
  for (int i = 0; i < std::ssize(stride); ++i) {
    apart.insert(apart.end(), {x.dim(2 + i), 1});
    zeros.insert(zeros.end(), {0, stride[i] - 1});
    joined.push_back(x.dim(2 + i) * stride[i]);
  }
  const op::Pad pad{Dims(zeros.size(), 0), zeros};
  return b.reshape(b(pad, {b.reshape(x, apart), b.scalar(0, x.dtype())}), joined);
}

/// Turns [C, O / groups, ...] into [O, C / groups, ...], with the window mirrored.
Value mirror_weights(Rewriter& b, Value weights, int64_t groups) {
  const Dim taps = ir::product({weights.shape().begin() + 2, weights.shape().end()});
  Dims shape = weights.shape();
  const Value grouped = b.reshape(weights, {groups, shape[0] / groups, shape[1], taps});
  shape[1] = std::exchange(shape[0], shape[1] * groups) / groups;
  return b.reshape(b.transpose(b.slice(grouped, 3, taps - 1, taps, -1), {0, 2, 1, 3}), shape);
}

Value spell_conv_transpose(Rewriter& b, const op::ConvTranspose& op, const Values& inputs,
                           const Dims& result) {
  ir::Window window = ir::Window::plain(op.window.size);
  window.dilation = op.window.dilation;
  op::Slice crop{Dims(result.size(), 0), result, Shape(result.size(), 1)};
  for (int i = 0; i < window.rank(); ++i) {
    const Dim before = window.span(i) - 1 - op.window.pad_before[i];
    window.pad_before[i] = max(before, 0);
    window.pad_after[i] = max(window.span(i) - op.window.stride[i] - op.window.pad_after[i], 0);
    crop.start[2 + i] = max(-before, 0);
  }
  const Value full = b(op::Conv{window, op.groups}, {spread(b, inputs[0], op.window.stride),
                                                     mirror_weights(b, inputs[1], op.groups)});
  return b(crop, {full});
}

/// Each phase of the strides becomes channels of its own in a convolution, and those are
/// interleaved.
Value spell_as_phases(Rewriter& b, const op::ConvTranspose& op, const Values& inputs,
                      const Dims& result) {
  const int rank = op.window.rank();
  const Shape& stride = op.window.stride;
  const Value weights = inputs[1];
  Shape taps;
  Dims split = {weights.dim(0), weights.dim(1)};
  ir::Axes phases_first = {0, 1};
  for (int i = 0; i < rank; ++i) {
    taps.push_back(op.window.size[i] / stride[i]);
    split.insert(split.end(), {taps[i], stride[i]});
    phases_first.insert(phases_first.begin() + 2 + i, 3 + 2 * i);
    phases_first.push_back(2 + 2 * i);
  }
  Dims filters = {weights.dim(0), weights.dim(1) * element_count(stride)};
  filters.insert(filters.end(), taps.begin(), taps.end());
  const Value by_phase = b.reshape(b.transpose(b.reshape(weights, split), phases_first), filters);
  ir::Window window = ir::Window::plain(taps);
  for (int i = 0; i < rank; ++i) window.pad_before[i] = window.pad_after[i] = taps[i] - 1;
  const Value phases =
      b(op::Conv{window, op.groups}, {inputs[0], mirror_weights(b, by_phase, op.groups)});

  Dims apart = {result[0], result[1]};
  Dims joined = apart;
  apart.insert(apart.end(), stride.begin(), stride.end());
  ir::Axes order = {0, 1};
  op::Slice crop{{0, 0}, result, Shape(result.size(), 1)};
  for (int i = 0; i < rank; ++i) {
    apart.push_back(phases.dim(2 + i));
    joined.push_back(phases.dim(2 + i) * stride[i]);
    order.insert(order.end(), {2 + rank + i, 2 + i});
    crop.start.push_back(op.window.pad_before[i]);
  }
  return b(crop, {b.reshape(b.transpose(b.reshape(phases, apart), order), joined)});
}

/// Otherwise the phases would turn a depthwise convolution into one with small groups.
bool splits_into_phases(const op::ConvTranspose& op) {
  return op.window.has_whole_phases() && (op.groups == 1 || op.window.size == op.window.stride);
}

Value pool_as_floats(Rewriter& b, Value value) {
  const op::Pool& pool = *value.from<op::Pool>();
  const DType dtype = value.dtype();
  if (pool.kind != op::Pool::Kind::Max || (dtype != DType::UInt8 && dtype != DType::Int8))
    return {};
  return b.cast(b(pool, {b.cast(input_of(value), DType::Float32)}), dtype);
}

}  // namespace

void decompose(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs) {
  change_subgraphs(graph, [&](ir::Graph& subgraph) { decompose(subgraph, runs); });
  if (keep_sizes_on_device(graph, spell_selections(graph, runs), runs)) optimise(graph);
  if (multiply_levels(graph, runs)) optimise(graph);
  recognise_blends(graph, runs);
  const auto refused = [&](const Node& node) {
    return node.op.is<op::Attention, op::ConvTranspose, op::Pool>() && !runs(node);
  };
  if (std::ranges::none_of(graph.nodes, refused)) return;
  Rewriter(graph).sweep([&](Rewriter& b, Value value) -> Value {
    const Node& node = *value.node;
    if (!refused(node)) return {};
    if (const auto* op = value.from<op::Attention>()) {
      return b.reshape(spell_attention(b, *op, node.inputs), value.shape());
    }
    if (node.op.is<op::Pool>()) return pool_as_floats(b, value);
    const op::ConvTranspose& op = *value.from<op::ConvTranspose>();
    const auto spell = splits_into_phases(op) ? spell_as_phases : spell_conv_transpose;
    return spell(b, op, node.inputs, value.shape());
  });
}

}  // namespace conrod::passes
