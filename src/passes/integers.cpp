#include "passes/integers.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "passes/levels.h"
#include "passes/requantise.h"
#include "reference/operations.h"

namespace conrod::passes {
namespace {

using Runs = FunctionRef<bool(const Node&)>;

/// Dot instructions take this many bytes at once.
constexpr int64_t kWord = 4;

bool accepts_bytes(Runs runs, const ir::Op& op, const Dims& x, const Dims& weights) {
  Node left = {.op = op::Input{}, .types = {{DType::UInt8, x}}};
  Node right = {.op = op::Input{}, .types = {{DType::Int8, weights}}};
  return runs({.op = op, .inputs = {left.output(), right.output()}, .types = {{DType::Int32, x}}});
}

/// A few columns at a time, since all of a large matrix's floats would take four times its room.
std::optional<WeightLevels> levels_of_codes(const op::CodedMatMul& op, const Tensor& words,
                                            int64_t depth) {
  constexpr int64_t kColumns = 128;
  const int64_t columns = words.shape()[1];
  reference::Tensors levels;
  reference::Tensors steps;
  reference::Tensors sums;
  for (int64_t first = 0; first < columns; first += kColumns) {
    const Shape size = {words.shape()[0], std::min(kColumns, columns - first)};
    const Tensor floats =
        reference::decode(op, reference::slice(words, {0, first}, size, {1, 1}), depth);
    const std::optional<WeightLevels> part = weight_levels(reference::transpose(floats, {1, 0}));
    if (!part) return std::nullopt;
    levels.push_back(part->levels);
    steps.push_back(part->steps);
    sums.push_back(part->sums);
  }
  return WeightLevels{reference::concat(levels, 0), reference::concat(steps, 0),
                      reference::concat(sums, 0)};
}

/// A convolution or a product of bytes by constant weights.
class IntegerLayer {
 public:
  explicit IntegerLayer(Value value)
      : value_(value),
        conv_(value.from<op::Conv>()),
        coded_(value.from<op::CodedMatMul>()),
        weights_(input_of(value, 1)),
        shape_(weights_.shape()) {
    if (coded_ != nullptr) shape_[0] = input_of(value).dim(-1);
  }

  bool may_take_levels() const {
    if (weights_.constant() == nullptr || !is_static(shape_)) return false;
    const int64_t count = product(shape_).value();
    return count > 0 && (conv_ != nullptr || shape_.size() == 2) &&
           count / columns() <= kLongestSum && Levels::behind(input_of(value_));
  }

  Value with_levels(Rewriter& b, Runs runs) const {
    const Value x = input_of(value_);
    Dims x_shape = x.shape();
    Dims weights_shape = shape_;
    x_shape[depth_axis()] = x_shape[depth_axis()] + filler();
    Dim& depth = weights_shape[conv_ != nullptr ? 1 : 0];
    depth = depth + filler();
    const ir::Op op = conv_ != nullptr ? value_.node->op : op::MatMul{};
    if (!accepts_bytes(runs, op, x_shape, weights_shape)) return {};
    const std::optional<WeightLevels> weights = find_levels(b);
    if (!weights) return {};

    const Levels levels = Levels::behind(x).value();
    const Value zero = levels.zero(b);
    const Value sums = multiply(b, levels.bytes(b), zero, b.constant(weights->levels));
    const Value excess = b.map(Fn::Mul, {per_column(b, weights->sums), b.map(Fn::Neg, {zero})});
    const Value centred = b.map(Fn::Add, {sums, excess});
    if (value_.dtype() == DType::Int32) return centred;
    const Value scale = b.map(Fn::Mul, {per_column(b, weights->steps), levels.scale(b)});
    return b.map(Fn::Mul, {b.cast(centred, DType::Float32), scale});
  }

 private:
  int depth_axis() const { return conv_ != nullptr ? 1 : input_of(value_).rank() - 1; }
  int64_t columns() const { return shape_[conv_ != nullptr ? 0 : 1].value(); }

  std::optional<WeightLevels> find_levels(Rewriter& b) const {
    if (coded_ != nullptr) return levels_of_codes(*coded_, *weights_.constant(), shape_[0].value());
    const Value rows = conv_ != nullptr ? weights_ : b.transpose_matrix(weights_);
    return rows.constant() != nullptr ? weight_levels(*rows.constant()) : std::nullopt;
  }

  /// The channels that would fill the last word.
  int64_t filler() const {
    if (conv_ != nullptr && conv_->groups > 1) return 0;
    const int64_t depth = shape_[conv_ != nullptr ? 1 : 0].value();
    return round_up(depth, kWord) - depth;
  }

  Value per_column(Rewriter& b, const Tensor& vector) const {
    Shape shape(conv_ != nullptr ? value_.rank() - 1 : 1, 1);
    shape[0] = columns();
    return b.constant(vector.reshaped(shape));
  }

  Value multiply(Rewriter& b, Value x, Value zero, Value rows) const {
    const auto no_pad = [](Value of) { return op::Pad{Dims(of.rank(), 0), Dims(of.rank(), 0)}; };
    const auto padded = [&](Value of, const op::Pad& pad, Value fill) {
      const bool idle = is_all(pad.before, 0) && is_all(pad.after, 0);
      return idle ? of : b(pad, {of, b.cast(fill, of.dtype())});
    };
    op::Pad pad = no_pad(rows);
    pad.after[1] = filler();
    rows = padded(rows, pad, b.size(0));
    pad = no_pad(x);
    pad.after[depth_axis()] = filler();
    if (conv_ == nullptr) return b.matmul(padded(x, pad, zero), b.transpose_matrix(rows));

    op::Conv conv = *conv_;
    // A convolution pads with level 0, which may stand for another value.
    for (int axis = 0; uniform(zero) != 0 && axis < conv.window.rank(); ++axis) {
      pad.before[2 + axis] = std::exchange(conv.window.pad_before[axis], 0);
      pad.after[2 + axis] = std::exchange(conv.window.pad_after[axis], 0);
    }
    return b(conv, {padded(x, pad, zero), rows});
  }

  Value value_;
  const op::Conv* conv_;
  const op::CodedMatMul* coded_;
  Value weights_;
  /// That of the weights as numbers.
  Dims shape_;
};

/// Whether `value` is an Int32 contraction of levels, with any offsets.
bool is_sum(Value value) {
  while (is_map(value, Fn::Add)) value = input_of(value);
  return value.dtype() == DType::Int32 && value.node->op.is<op::Conv, op::MatMul>() &&
         (input_of(value).dtype() == DType::UInt8 || Levels::behind(input_of(value)));
}

/// A bound on the magnitudes in `offset`, if it is a constant or a zero point's term.
std::optional<int64_t> largest_in(Value offset) {
  if (const Tensor* constant = offset.constant()) {
    int64_t largest = 0;
    for (const int64_t term : constant->values<int32_t>())
      largest = std::max(largest, std::abs(term));
    return largest;
  }
  if (!is_map(offset, Fn::Mul) || input_of(offset).constant() == nullptr ||
      !is_map(input_of(offset, 1), Fn::Neg) || !Levels::behind(input_of(input_of(offset, 1)))) {
    return std::nullopt;
  }
  return UINT8_MAX * largest_in(input_of(offset)).value();
}

/// Whether the sums that cancel `offset` are so small that a float keeps the digits that count.
bool is_small_enough_for_floats(Value offset) {
  constexpr int64_t kLargest = 1 << 26;
  return largest_in(offset).value_or(INT64_MAX) <= kLargest;
}

/// Sums that end as floats become floats at once, so that a kernel can merge offsets and scales.
Value sums_as_floats(Rewriter& b, Value value) {
  if (!is_map(value, Fn::Cast) || value.dtype() != DType::Float32) return {};
  const Value sums = input_of(value);
  if (!is_sum(sums)) return {};
  const auto as_float = [&](Value x) { return b.cast(x, DType::Float32); };
  if (is_map(sums, Fn::Add)) {
    const Value offset = input_of(sums, 1);
    if (!is_small_enough_for_floats(offset)) return {};
    return b.map(Fn::Add, {as_float(input_of(sums)), as_float(offset)});
  }
  // This contraction was not taken as one of bytes, and floats are the next best.
  const std::optional<Levels> levels = Levels::behind(input_of(sums));
  if (!levels) return {};
  const Value x = b.map(Fn::Sub, {as_float(levels->bytes(b)), as_float(levels->zero(b))});
  return b.map(Fn::Round, {b(sums.node->op, {x, as_float(input_of(sums, 1))})});
}

/// Whether `keep_byte_weights` gave it Int8 weights, and its input is not yet bytes.
bool is_half_narrowed(const Node& node) {
  return node.op.is<op::Conv, op::MatMul>() && node.inputs[0].dtype() == DType::Int32 &&
         node.inputs[1].dtype() == DType::Int8;
}

Value widen_weights(Rewriter& b, Value value) {
  if (!is_half_narrowed(*value.node)) return {};
  return b(value.node->op, {input_of(value), b.cast(input_of(value, 1), DType::Int32)});
}

}  // namespace

bool runs_on_bytes(Runs runs) { return accepts_bytes(runs, op::MatMul{}, {1, kWord}, {kWord, 1}); }

bool multiply_levels(ir::Graph& graph, Runs runs) {
  const auto is_quantised = [](Node& node) {
    return node.op.is<op::Conv, op::MatMul, op::CodedMatMul>() &&
           IntegerLayer(node.output()).may_take_levels();
  };
  const auto has_work = [&](Node& node) { return is_half_narrowed(node) || is_quantised(node); };
  if (std::ranges::none_of(graph.nodes, has_work) || !runs_on_bytes(runs)) return false;
  rewrite_fully(graph, [](Rewriter& b, Value value) { return through_unsigned_levels(b, value); });
  rewrite_fully(graph, [&](Rewriter& b, Value value) {
    return is_quantised(*value.node) ? IntegerLayer(value).with_levels(b, runs) : Value();
  });
  rewrite_fully(graph, [&](Rewriter& b, Value value) {
    const Value same = same_levels(b, value);
    return same ? same : pool_levels(b, value, runs);
  });
  rewrite_fully(graph, [](Rewriter& b, Value value) { return sums_as_floats(b, value); });
  rewrite_fully(graph, [](Rewriter& b, Value value) { return widen_weights(b, value); });
  return true;
}

}  // namespace conrod::passes
