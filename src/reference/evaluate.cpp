#include "reference/evaluate.h"

#include <numeric>

#include "base/error.h"
#include "ir/infer.h"
#include "reference/operations.h"

namespace conrod::reference {
namespace {

namespace op = ir::op;

/// The operations that give one tensor.
class Evaluator {
 public:
  Evaluator(const Tensors& inputs, const ir::Binding& binding) : in_(inputs), binding_(binding) {}

  Tensor operator()(const op::Constant& op) const { return op.value; }
  Tensor operator()(const op::Sizes& op) const {
    return convert(Tensor::of(op.shape, sizes(op.values)), op.dtype);
  }
  Tensor operator()(const op::Iota& op) const {
    Tensor result(DType::Int64, sizes({op.length}));
    std::iota(result.values<int64_t>().begin(), result.values<int64_t>().end(), int64_t{0});
    return result;
  }
  Tensor operator()(const op::Check& op) const {
    if (*in_[0].data<bool>()) return in_[0];
    throw Error(ir::with_sizes(op.message, *in_[1].data<int64_t>(), *in_[2].data<int64_t>()));
  }
  Tensor operator()(const op::Map& op) const { return map(op, in_); }

  Tensor operator()(const op::Reshape& op) const { return in_[0].reshaped(sizes(op.shape)); }
  Tensor operator()(const op::Transpose& op) const { return transpose(in_[0], op.order); }
  Tensor operator()(const op::Broadcast& op) const { return broadcast(in_[0], sizes(op.shape)); }
  Tensor operator()(const op::Slice& op) const {
    return slice(in_[0], sizes(op.start), sizes(op.size), op.step);
  }

  Tensor operator()(const op::Concat& op) const { return concat(in_, op.axis); }
  Tensor operator()(const op::Pad& op) const {
    return pad(in_[0], in_[1], sizes(op.before), sizes(op.after), op.mode);
  }
  Tensor operator()(const op::Gather& op) const { return gather(in_[0], in_[1], op.axis); }
  Tensor operator()(const op::Blend& op) const { return blend(in_, op.axis); }
  Tensor operator()(const op::GatherElements& op) const {
    return gather_elements(in_[0], in_[1], op.axis);
  }
  Tensor operator()(const op::GatherNd& op) const {
    return gather_nd(in_[0], in_[1], op.batch_axes);
  }
  Tensor operator()(const op::ScatterElements& op) const { return scatter_elements(op, in_); }
  Tensor operator()(const op::ScatterNd& op) const { return scatter_nd(op, in_); }

  Tensor operator()(const op::Reduce& op) const { return reduce(op, in_[0]); }
  Tensor operator()(const op::ArgReduce& op) const { return arg_reduce(op, in_[0]); }
  Tensor operator()(const op::Accumulate& op) const { return accumulate(op, in_[0]); }
  Tensor operator()(const op::Softmax& op) const { return softmax(op, in_[0]); }
  Tensor operator()(const op::Norm& op) const { return norm(op, in_[0]); }

  Tensor operator()(const op::MatMul&) const { return matmul(in_[0], in_[1]); }
  Tensor operator()(const op::CodedMatMul& op) const { return coded_matmul(op, in_[0], in_[1]); }
  Tensor operator()(const op::Conv& op) const { return conv(op, in_, binding_); }
  Tensor operator()(const op::ConvTranspose& op) const { return conv_transpose(op, in_, binding_); }
  Tensor operator()(const op::Attention& op) const { return attention(op, in_); }
  Tensor operator()(const op::Pool& op) const { return pool(op, in_[0], binding_); }

  Tensor operator()(const op::RoiAlign& op) const { return roi_align(op, in_); }
  Tensor operator()(const op::NonZero&) const { return non_zero(in_[0]); }
  Tensor operator()(const op::Suppress& op) const {
    return suppress(op.centre_boxes, op.limit.evaluate(binding_), in_);
  }
  Tensor operator()(const op::Nms& op) const { return nms(op, in_); }

  template <class Other>
  Tensor operator()(const Other&) const {
    fail("{} can run only within a graph", ir::KindOf<Other>::kValue);
  }

 private:
  Shape sizes(const ir::Dims& dims) const { return ir::evaluate(dims, binding_); }

  const Tensors& in_;
  const ir::Binding& binding_;
};

}  // namespace

Data evaluate(const ir::Op& op, const Data& inputs, const ir::Binding& binding) {
  if (const auto* host = op.as<op::Host>()) return (*host->function)(inputs, binding);
  Tensors tensors;
  tensors.reserve(inputs.size());
  for (const Datum& input : inputs) {
    const auto* tensor = std::get_if<Tensor>(&input);
    CONROD_CHECK(tensor != nullptr, "{} takes only tensors", op.kind());
    tensors.push_back(*tensor);
  }
  if (const auto* top = op.as<op::TopK>()) {
    const auto [values, positions] = top_k(*top, tensors[0], top->k.evaluate(binding));
    return {values, positions};
  }
  Data results;
  results.emplace_back(op.visit(Evaluator(tensors, binding)));
  return results;
}

}  // namespace conrod::reference
