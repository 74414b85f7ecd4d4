// Keeps the quantised weights of products as codes, before folding would make floats of them all.
#include <algorithm>
#include <map>

#include "base/file.h"
#include "base/report.h"
#include "passes/byte_weights.h"
#include "passes/integers.h"
#include "passes/match.h"
#include "passes/optimise.h"
#include "reference/fold_later.h"
#include "reference/operations.h"

namespace conrod::passes {
namespace {

/// Weights that are (codes - zero) * scale, seen through the views that make a matrix of them.
class Dequantised {
 public:
  static std::optional<Dequantised> behind(Value weights) {
    const bool fits = weights.dtype() == DType::Float32 || is_half(weights.dtype());
    if (!fits || weights.rank() != 2) return std::nullopt;
    Dequantised found;
    if (!reference::is_or_waits(weights) || !found.take_arithmetic(found.take_views(weights))) {
      return std::nullopt;
    }
    return found;
  }

  std::optional<reference::CodedWeights> encode(const ir::Graph& graph) const {
    Shape blocks = ir::evaluate(codes_.shape());
    const std::optional<Tensor> stored = reference::fold_aside(graph, codes_);
    const auto codes = as_blocks(stored, blocks);
    blocks[within_axis()] = 1;
    const auto scales = as_blocks(reference::fold_aside(graph, scale_), blocks);
    const auto zeros =
        as_blocks(zero_ ? reference::fold_aside(graph, zero_) : Tensor::scalar(0.F), blocks);
    if (!stored || !codes || !scales || !zeros) return std::nullopt;
    std::optional<reference::CodedWeights> coded = reference::encode({*codes, *zeros, *scales});
    release_pages(*stored);
    return coded;
  }

 private:
  /// Gives what they show. Weights that a product takes as 16-bit floats are not rounded to those.
  Value take_views(Value value) {
    const int64_t depth = value.dim(0).value();
    for (; value.rank() == 2; value = input_of(value)) {
      if (value.from<op::Transpose>() != nullptr) {
        depth_axis_ = 1 - depth_axis_;
      } else if (!drops_only_rows(value) && !merges_blocks(value, depth) &&
                 !(is_map(value, Fn::Cast) && input_of(value).dtype() == DType::Float32)) {
        break;
      }
    }
    const bool unpadded =
        value.rank() == 3 || (value.rank() == 2 && value.dim(depth_axis_) == depth);
    return unpadded ? value : Value();
  }

  bool drops_only_rows(Value value) const {
    const auto* slice = value.from<op::Slice>();
    return slice != nullptr && is_all(slice->start, 0) && slice->step == Shape{1, 1} &&
           value.dim(1 - depth_axis_) == input_of(value).dim(1 - depth_axis_);
  }

  /// Only if `depth` rows reach into the last of the blocks.
  bool merges_blocks(Value value, int64_t depth) const {
    // The scales of shorter ones would take more room than the codes.
    constexpr int64_t kShortestBlock = 16;
    if (value.from<op::Reshape>() == nullptr || input_of(value).rank() != 3) return false;
    const Shape shape = ir::evaluate(input_of(value).shape());
    const int64_t block = shape[depth_axis_ + 1];
    return value.dim(depth_axis_) == shape[depth_axis_] * block && block >= kShortestBlock &&
           depth > (shape[depth_axis_] - 1) * block;
  }

  bool take_arithmetic(Value product) {
    if (!product || product.dtype() != DType::Float32 || !is_map(product, Fn::Mul)) return false;
    const int whole = input_of(product).shape() == product.shape() ? 0 : 1;
    scale_ = input_of(product, 1 - whole);
    Value levels = input_of(product, whole);
    if (is_map(levels, Fn::Sub)) zero_ = input_of(std::exchange(levels, input_of(levels)), 1);
    if (!is_map(levels, Fn::Cast) || levels.shape() != product.shape()) return false;
    codes_ = input_of(levels);
    const auto serves_a_block = [&](Value shared) {
      const int back = codes_.rank() - within_axis();
      return !shared || shared.rank() < back || shared.dim(-back) == 1;
    };
    return is_integer(codes_.dtype()) && bits_of(codes_.dtype()) <= 8 && serves_a_block(scale_) &&
           serves_a_block(zero_);
  }

  /// The axis of the codes that runs within a block.
  int within_axis() const { return depth_axis_ + codes_.rank() - 2; }

  /// Broadcast to `shape`, and then as [blocks, block, columns].
  std::optional<Tensor> as_blocks(const std::optional<Tensor>& part, Shape shape) const {
    if (!part) return std::nullopt;
    const Tensor whole = reference::broadcast(*part, shape);
    if (shape.size() == 2) shape.insert(shape.begin() + depth_axis_, 1);
    const Tensor blocks = whole.reshaped(shape);
    return depth_axis_ == 0 ? blocks : reference::transpose(blocks, {1, 2, 0});
  }

  /// In the matrix that the views show so far.
  int depth_axis_ = 0;
  Value codes_;
  /// May be null.
  Value zero_;
  Value scale_;
};

class Coder {
 public:
  Coder(ir::Graph& graph, FunctionRef<bool(const Node&)> runs) : graph_(graph), runs_(runs) {}

  void run() {
    for (auto node = graph_.nodes.begin(); node != graph_.nodes.end(); ++node) {
      if (is_codable(*node)) recode(node);
      if (!holds_quantised(*node)) continue;
      node->op = node->op.with_subgraphs([&](const ir::Subgraph& subgraph) -> ir::Subgraph {
        ir::Graph copy = ir::specialise(*subgraph, {}, reference::fold_later);
        settle_weights(copy, runs_);
        return std::make_shared<ir::Graph>(std::move(copy));
      });
    }
  }

 private:
  struct Coded {
    op::CodedMatMul op;
    Value words;
  };

  bool is_codable(const Node& node) const {
    return node.op.is<op::MatMul>() && Dequantised::behind(node.inputs[1]) &&
           runs_({op::CodedMatMul{}, node.inputs, node.types, node.origins});
  }

  bool holds_quantised(const Node& node) const {
    return std::ranges::any_of(node.op.subgraphs(), [&](const ir::Subgraph& subgraph) {
      return ir::any_node(
          *subgraph, [&](const Node& inner) { return is_codable(inner) || widens_weights(inner); });
    });
  }

  void recode(ir::Graph::Position product) {
    check_interrupt();
    const Value weights = product->inputs[1];
    const auto [entry, is_new] = coded_.try_emplace(weights);
    if (const auto found = is_new ? Dequantised::behind(weights)->encode(graph_) : std::nullopt) {
      ir::Builder builder(graph_);
      builder.set_position(product);
      entry->second = {found->op, builder.constant(found->words)};
    }
    const Coded& coded = entry->second;
    if (!coded.words) return;
    product->op = coded.op;
    product->inputs[1] = coded.words;
    coded.words.node->users.push_back(&*product);
    weights.node->users.erase(std::ranges::find(weights.node->users, &*product));
    reference::release_if_unused(graph_, weights);
  }

  ir::Graph& graph_;
  FunctionRef<bool(const Node&)> runs_;
  std::map<Value, Coded> coded_;
};

}  // namespace

void settle_weights(ir::Graph& graph, FunctionRef<bool(const Node&)> runs) {
  Coder(graph, runs).run();
  if (runs_on_bytes(runs)) keep_byte_weights(graph);
  reference::fold_waiting(graph);
}

}  // namespace conrod::passes
