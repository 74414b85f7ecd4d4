// The core operations on host tensors, whose shapes must fit as `ir::infer` requires.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ir/ops.h"

namespace conrod::reference {

using Tensors = std::vector<Tensor>;

// map.cpp
Tensor map(const ir::op::Map& op, const Tensors& operands);

// copy.cpp
/// Dense copies of the elements of `x` that lie `strides` apart, from `offset` on.
Tensor view(const Tensor& x, Shape shape, const Shape& strides, int64_t offset = 0);
/// A tensor of `shape` made of the runs of `length` elements that begin at `starts` in `x`.
Tensor take(const Tensor& x, const Shape& starts, int64_t length, Shape shape);
/// The inverse of `take`: copies runs of `from` into `x`. Of those that collide, the last stays.
void put(const Tensor& x, const Shape& starts, int64_t length, const Tensor& from);
Tensor where(const Tensors& operands, const Shape& shape);

// movement.cpp
Tensor transpose(const Tensor& x, const ir::Axes& order);
/// The order that undoes `order`.
ir::Axes inverse(const ir::Axes& order);
Tensor broadcast(const Tensor& x, Shape shape);
Tensor slice(const Tensor& x, const Shape& start, Shape size, const Shape& step);
Tensor concat(const Tensors& parts, int axis);
Tensor pad(const Tensor& x, const Tensor& fill, const Shape& before, const Shape& after,
           ir::op::Pad::Mode mode);

// indexing.cpp
Tensor gather(const Tensor& x, const Tensor& indices, int axis);
Tensor blend(const Tensors& inputs, int axis);
Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis);
Tensor gather_nd(const Tensor& x, const Tensor& indices, int batch_axes);
Tensor scatter_elements(const ir::op::ScatterElements& op, const Tensors& inputs);
Tensor scatter_nd(const ir::op::ScatterNd& op, const Tensors& inputs);
Tensor non_zero(const Tensor& x);
/// Its two halves, for a caller that provides the result.
int64_t count_non_zero(const Tensor& x);
void find_non_zero(const Tensor& x, const Tensor& result);

// reductions.cpp
Tensor reduce(const ir::op::Reduce& op, const Tensor& x);
Tensor arg_reduce(const ir::op::ArgReduce& op, const Tensor& x);
Tensor accumulate(const ir::op::Accumulate& op, const Tensor& x);
std::pair<Tensor, Tensor> top_k(const ir::op::TopK& op, const Tensor& x, int64_t k);
Tensor softmax(const ir::op::Softmax& op, const Tensor& x);
Tensor norm(const ir::op::Norm& op, const Tensor& x);

// product.cpp
Tensor matmul(const Tensor& a, const Tensor& b);
Tensor attention(const ir::op::Attention& op, const Tensors& inputs);

// codes.cpp
/// Weights (code - zero) * scale, of codes [blocks, block, N] that are integers of at most 8 bits,
/// and Float32 zeros and scales [blocks, 1, N].
struct QuantisedWeights {
  Tensor codes, zeros, scales;
};
struct CodedWeights {
  ir::op::CodedMatMul op;
  Tensor words;
};
/// In as few bits as they fit. Nothing if a weight would change, or a code would not end its block.
std::optional<CodedWeights> encode(const QuantisedWeights& weights);
/// The first `depth` rows of weights, as Float32.
Tensor decode(const ir::op::CodedMatMul& op, const Tensor& words, int64_t depth);
Tensor coded_matmul(const ir::op::CodedMatMul& op, const Tensor& x, const Tensor& words);

// windows.cpp
Tensor conv(const ir::op::Conv& op, const Tensors& inputs, const ir::Binding& binding);
Tensor conv_transpose(const ir::op::ConvTranspose& op, const Tensors& inputs,
                      const ir::Binding& binding);
Tensor pool(const ir::op::Pool& op, const Tensor& x, const ir::Binding& binding);

// boxes.cpp
Tensor roi_align(const ir::op::RoiAlign& op, const Tensors& inputs);
/// The two thresholds are the last of `inputs`.
Tensor suppress(bool centre_boxes, int64_t limit, const Tensors& inputs);
Tensor nms(const ir::op::Nms& op, const Tensors& inputs);

}  // namespace conrod::reference
