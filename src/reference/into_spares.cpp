#include "reference/into_spares.h"

#include <cstring>

#include "reference/chunks.h"
#include "reference/elements.h"
#include "reference/operations.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

/// Where a dense tensor of `from` holds element `position` of a result of `shape`. `source` turns
/// a coordinate of the result into one of the tensor. Their last axes are aligned.
int64_t source_position(const Shape& from, const Shape& shape, int64_t position,
                        FunctionRef<int64_t(size_t axis, int64_t coordinate)> source) {
  const size_t added = shape.size() - from.size();
  int64_t found = 0;
  int64_t stride = 1;
  for (size_t axis = from.size(); axis-- > 0;) {
    found += source(axis, position % shape[added + axis]) * stride;
    position /= shape[added + axis];
    stride *= from[axis];
  }
  return found;
}

void copy_element_run(const Tensor& from, int64_t position, int64_t count, void* to) {
  if (count > 0) std::memcpy(to, address(from, position), count * size_of(from.dtype()));
}

void broadcast_into(const Tensor& x, const Tensor& like, void* to) {
  const auto source = [&](size_t axis, int64_t at) { return x.shape()[axis] == 1 ? 0 : at; };
  for (int64_t i = 0; i < like.count(); ++i) {
    copy_element_run(x, source_position(x.shape(), like.shape(), i, source), 1,
                     static_cast<char*>(to) + i * size_of(x.dtype()));
  }
}

/// Each operation gives false if it leaves the work, or an error, to `evaluate`.
class SpareEvaluator {
 public:
  SpareEvaluator(const Data& inputs, const ir::Binding& binding, Spares& spares, Shape& shape,
                 Tensor& result)
      : inputs_(inputs), binding_(binding), spares_(spares), shape_(shape), result_(result) {}

  bool operator()(const ir::op::Sizes& op) const {
    shape_ = op.shape;
    if (!lend_small(op.dtype)) return false;
    for (int64_t i = 0; i < result_.count(); ++i) {
      const int64_t value = op.values[i].evaluate(binding_);
      narrow(DType::Int64, &value, op.dtype, address(result_, i), 1);
    }
    return true;
  }

  bool operator()(const ir::op::Map& op) const {
    std::array<Chunk, 3> chunks{};
    const auto operands = std::span(chunks).first(inputs_.size());
    shape_.clear();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!stretch_shape(input(i).shape())) return false;
      operands[i] = {input(i).dtype(), input(i).data()};
    }
    const DType dtype = mapped_type(op, operands);
    if (!has_arithmetic(dtype) || !lend_small(dtype)) return false;
    std::array<std::array<double, kChunk>, 3> room;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (input(i).count() == result_.count()) continue;
      broadcast_into(input(i), result_, room[i].data());
      operands[i].data = room[i].data();
    }
    map_chunk(op, operands, result_.data(), result_.count());
    return true;
  }

  bool operator()(const ir::op::Reshape& op) const {
    set_shape(op.shape);
    if (element_count(shape_) != input(0).count() || !lend_small(input(0).dtype())) return false;
    copy_element_run(input(0), 0, result_.count(), result_.data());
    return true;
  }

  bool operator()(const ir::op::Broadcast& op) const {
    set_shape(op.shape);
    if (!lend_small(input(0).dtype())) return false;
    broadcast_into(input(0), result_, result_.data());
    return true;
  }

  bool operator()(const ir::op::Slice& op) const {
    const Tensor& x = input(0);
    set_shape(op.size);
    if (!lend_small(x.dtype())) return false;
    bool inside = true;
    const auto source = [&](size_t axis, int64_t at) {
      const int64_t place = op.start[axis].evaluate(binding_) + at * op.step[axis];
      inside = inside && place >= 0 && place < x.shape()[axis];
      return inside ? place : 0;
    };
    for (int64_t i = 0; i < result_.count(); ++i) {
      const int64_t position = source_position(x.shape(), shape_, i, source);
      if (!inside) return false;
      copy_element_run(x, position, 1, address(result_, i));
    }
    return true;
  }

  bool operator()(const ir::op::Concat& op) const {
    shape_ = input(0).shape();
    for (size_t i = 1; i < inputs_.size(); ++i) shape_[op.axis] += input(i).shape()[op.axis];
    if (!lend_small(input(0).dtype())) return false;
    const int64_t rows = count_between(shape_, 0, op.axis);
    for (int64_t row = 0, at = 0; row < rows; ++row) {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const int64_t length = input(i).count() / rows;
        copy_element_run(input(i), row * length, length, address(result_, at));
        at += length;
      }
    }
    return true;
  }

  bool operator()(const ir::op::Gather& op) const {
    const Tensor& x = input(0);
    const Tensor& indices = input(1);
    shape_ = x.shape();
    shape_.insert(shape_.erase(shape_.begin() + op.axis), indices.shape().begin(),
                  indices.shape().end());
    if (!lend_small(x.dtype())) return false;
    std::array<int64_t, kChunk> places;
    map_chunk({ir::Fn::Cast, DType::Int64}, std::array{Chunk{indices.dtype(), indices.data()}},
              places.data(), indices.count());
    const int64_t size = x.shape()[op.axis];
    const int64_t length = count_between(x.shape(), op.axis + 1, x.rank());
    for (int64_t run = 0; run < result_.count() / length; ++run) {
      const int64_t place = places[run % indices.count()];
      if (place < -size || place >= size) return false;
      const int64_t row = run / indices.count() * size + (place + size) % size;
      copy_element_run(x, row * length, length, address(result_, run * length));
    }
    return true;
  }

  bool operator()(const ir::op::NonZero& /*op*/) const {
    shape_.assign({input(0).rank(), count_non_zero(input(0))});
    spares_.lend(DType::Int64, shape_, result_);
    find_non_zero(input(0), result_);
    return true;
  }

  template <class Other>
  bool operator()(const Other& /*op*/) const {
    return false;
  }

 private:
  const Tensor& input(size_t number) const { return std::get<Tensor>(inputs_[number]); }

  void set_shape(const ir::Dims& dims) const {
    shape_.clear();
    for (const ir::Dim& dim : dims) shape_.push_back(dim.evaluate(binding_));
  }

  /// Broadcasts the result's shape with `other`, if they fit.
  bool stretch_shape(const Shape& other) const {
    if (other.size() > shape_.size())
      shape_.insert(shape_.begin(), other.size() - shape_.size(), 1);
    auto size = shape_.end() - std::ssize(other);
    for (const int64_t wanted : other) {
      if (*size == 1) *size = wanted;
      if (*size++ != wanted && wanted != 1) return false;
    }
    return true;
  }

  /// Larger results are worth the faster loops of `evaluate`.
  bool lend_small(DType dtype) const {
    const int64_t count = element_count(shape_);
    if (count == 0 || count > kChunk) return false;
    spares_.lend(dtype, shape_, result_);
    return true;
  }

  const Data& inputs_;
  const ir::Binding& binding_;
  Spares& spares_;
  Shape& shape_;
  Tensor& result_;
};

}  // namespace

bool evaluate_into_spare(const ir::Op& op, const Data& inputs, const ir::Binding& binding,
                         Spares& spares, Shape& shape, Tensor& result) {
  const auto holds_host_numbers = [](const Datum& datum) {
    const auto* tensor = std::get_if<Tensor>(&datum);
    return tensor != nullptr && tensor->device().is_cpu() && has_arithmetic(tensor->dtype());
  };
  return std::ranges::all_of(inputs, holds_host_numbers) &&
         op.visit(SpareEvaluator(inputs, binding, spares, shape, result));
}

}  // namespace conrod::reference
