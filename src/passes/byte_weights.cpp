#include "passes/byte_weights.h"

#include <algorithm>
#include <map>

#include "base/file.h"
#include "base/report.h"
#include "passes/levels.h"
#include "reference/fold_later.h"

namespace conrod::passes {
namespace {

/// Weights that are `codes - zero`, with at most a zero for each output channel.
struct Centred {
  Value codes;
  /// May be null.
  Value zero;
  int channel_axis;

  static std::optional<Centred> of(const Node& layer) {
    const Value weights = layer.inputs[1];
    if (!reference::is_or_waits(weights)) return std::nullopt;
    Centred found = {weights, {}, layer.op.is<op::Conv>() ? 0 : 1};
    if (is_map(weights, Fn::Sub)) {
      found.codes = input_of(weights);
      found.zero = input_of(weights, 1);
      if (found.codes.shape() != weights.shape() || !found.has_one_zero_a_channel()) return {};
    }
    if (is_widened_byte(found.codes)) found.codes = input_of(found.codes);
    return found;
  }

  bool has_one_zero_a_channel() const {
    const Dim count = ir::product(zero.shape());
    const int back = codes.rank() - channel_axis;
    return count == 1 || (zero.rank() >= back && zero.dim(-back) == count);
  }
};

/// Weights that are `levels + shifts`, with an Int32 shift for each output channel.
struct Shifted {
  Tensor levels;
  Tensor shifts;

  bool is_shifted() const {
    return std::ranges::any_of(shifts.values<int32_t>(), [](int32_t shift) { return shift != 0; });
  }
};

/// Each channel takes the least shift that brings it within an Int8.
template <class Code>
std::optional<Shifted> shift_into_bytes(const Tensor& codes, const Tensor& zeros, int axis) {
  const int64_t channels = codes.shape()[axis];
  const int64_t run = element_count({codes.shape().begin() + axis + 1, codes.shape().end()});
  const Code* code = codes.data<Code>();
  const auto for_each = [&](auto visit) {
    for (int64_t at = 0; at < codes.count();) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (const int64_t end = at + run; at < end; ++at) visit(at, channel);
      }
    }
  };
  std::vector<Code> low(channels, std::numeric_limits<Code>::max());
  std::vector<Code> high(channels, std::numeric_limits<Code>::min());
  for_each([&](int64_t at, int64_t channel) {
    low[channel] = std::min(low[channel], code[at]);
    high[channel] = std::max(high[channel], code[at]);
  });

  Shifted found = {codes, {DType::Int32, {channels}}};
  // The code that level 0 stands for.
  std::vector<int64_t> middle(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t zero = zeros.data<int32_t>()[channel % zeros.count()];
    const int64_t least = int64_t{high[channel]} - INT8_MAX;
    const int64_t most = int64_t{low[channel]} - INT8_MIN;
    if (least > most) return std::nullopt;
    middle[channel] = std::clamp(zero, least, most);
    if (std::abs(middle[channel] - zero) > UINT8_MAX) return std::nullopt;
    found.shifts.data<int32_t>()[channel] = static_cast<int32_t>(middle[channel] - zero);
  }
  if (codes.dtype() == DType::Int8 && std::ranges::count(middle, 0) == channels) return found;
  found.levels = Tensor(DType::Int8, codes.shape());
  auto* level = found.levels.data<int8_t>();
  for_each([&](int64_t at, int64_t channel) {
    level[at] = static_cast<int8_t>(code[at] - middle[channel]);
  });
  return found;
}

std::optional<Shifted> shift_into_bytes(const ir::Graph& graph, const Centred& weights) {
  const std::optional<Tensor> codes = reference::fold_aside(graph, weights.codes);
  const std::optional<Tensor> zeros =
      weights.zero ? reference::fold_aside(graph, weights.zero) : Tensor::scalar(0);
  if (!codes || !zeros) return std::nullopt;
  const auto shift = codes->dtype() == DType::Int8    ? shift_into_bytes<int8_t>
                     : codes->dtype() == DType::UInt8 ? shift_into_bytes<uint8_t>
                                                      : shift_into_bytes<int32_t>;
  std::optional<Shifted> found = shift(*codes, *zeros, weights.channel_axis);
  release_pages(*codes);
  return found;
}

void narrow(ir::Graph& graph, ir::Graph::Position layer, const Shifted& weights) {
  // A convolution would need the sum under each window.
  if (weights.is_shifted() && layer->op.is<op::Conv>()) return;
  ir::Builder b(graph);
  b.set_position(layer);
  b.set_origins(layer->origins);
  const Value x = layer->inputs[0];
  Value sums = b(layer->op, {x, b.constant(weights.levels)});
  if (weights.is_shifted()) {
    // As a product, the rows' totals are taken from the bytes too.
    const int64_t depth = weights.levels.shape()[0];
    const Value totals =
        b.matmul(x, b.constant(Tensor::of({depth, 1}, std::vector<int8_t>(depth, 1))));
    sums = b.map(Fn::Add, {sums, b.map(Fn::Mul, {totals, b.constant(weights.shifts)})});
  }
  graph.replace_uses(layer->output(), sums);
}

}  // namespace

bool widens_weights(const Node& node) {
  if (!node.op.is<op::Conv, op::MatMul>()) return false;
  const Value weights = node.inputs[1];
  const bool fits = node.op.is<op::Conv>() ||
                    (weights.rank() == 2 && proves_at_most(weights.dim(0), kLongestSum));
  return weights.dtype() == DType::Int32 && fits && ir::product(weights.shape()) != 0 &&
         Centred::of(node) && Levels::behind(node.inputs[0]);
}

void keep_byte_weights(ir::Graph& graph) {
  // A matrix is never a convolution's weights, so each has one channel axis.
  std::map<Value, std::optional<Shifted>> narrowed;
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    if (!widens_weights(*node)) continue;
    check_interrupt();
    const auto [entry, is_new] = narrowed.try_emplace(node->inputs[1]);
    if (is_new) entry->second = shift_into_bytes(graph, Centred::of(*node).value());
    if (entry->second) narrow(graph, node, *entry->second);
  }
}

}  // namespace conrod::passes
