// Composite operations in terms of simpler ones.
#include <algorithm>

#include "passes/blends.h"
#include "passes/device_sizes.h"
#include "passes/integers.h"
#include "passes/optimise.h"
#include "passes/rewriter.h"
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

/// When windows neither overlap nor leave gaps, each pixel becomes a block by a 1x1 convolution.
Value spell_as_blocks(Rewriter& b, const op::ConvTranspose& op, const Values& inputs,
                      const Dims& result) {
  const int rank = op.window.rank();
  const Dim taps = element_count(op.window.size);
  const Dim channels = inputs[1].dim(0) / op.groups;
  const Value grouped = b.reshape(inputs[1], {op.groups, channels, inputs[1].dim(1) * taps});
  Dims filters = {result[1] * taps, channels};
  filters.resize(2 + rank, 1);
  const Value blocks = b(op::Conv{ir::Window::plain(Shape(rank, 1)), op.groups},
                         {inputs[0], b.reshape(b.transpose_matrix(grouped), filters)});
  Dims apart = {result[0], result[1]};
  apart.insert(apart.end(), op.window.size.begin(), op.window.size.end());
  ir::Axes order = {0, 1};
  for (int i = 0; i < rank; ++i) {
    apart.push_back(inputs[0].dim(2 + i));
    order.insert(order.end(), {2 + rank + i, 2 + i});
  }
  return b.reshape(b.transpose(b.reshape(blocks, apart), order), result);
}

bool tiles_exactly(const ir::Window& window) {
  ir::Window tiling = ir::Window::plain(window.size);
  tiling.stride = window.size;
  return window.fields() == std::as_const(tiling).fields();
}

}  // namespace

void decompose(ir::Graph& graph, FunctionRef<bool(const ir::Node&)> runs) {
  change_subgraphs(graph, [&](ir::Graph& subgraph) { decompose(subgraph, runs); });
  if (keep_sizes_on_device(graph, spell_selections(graph, runs), runs)) optimise(graph);
  if (multiply_levels(graph, runs)) optimise(graph);
  recognise_blends(graph, runs);
  const auto refused = [&](const Node& node) {
    return node.op.is<op::Attention, op::ConvTranspose>() && !runs(node);
  };
  if (std::ranges::none_of(graph.nodes, refused)) return;
  Rewriter(graph).sweep([&](Rewriter& b, Value value) -> Value {
    const Node& node = *value.node;
    if (!refused(node)) return {};
    if (const auto* op = value.from<op::Attention>()) {
      return b.reshape(spell_attention(b, *op, node.inputs), value.shape());
    }
    const op::ConvTranspose& op = *value.from<op::ConvTranspose>();
    const auto spell = tiles_exactly(op.window) ? spell_as_blocks : spell_conv_transpose;
    return spell(b, op, node.inputs, value.shape());
  });
}

}  // namespace conrod::passes
