// Gathers and scatters. Each finds where its runs of elements start, and then takes or puts them.
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "reference/chunks.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "reference/operations.h"
#include "reference/position.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

using ir::op::Combine;

Shape element_starts(const Tensor& x, const Tensor& indices, int axis) {
  const Tensor wide = convert(indices, DType::Int64);
  Shape strides = dense_strides(x.shape());
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const Rows rows(indices.shape(), {strides});
  Shape starts(indices.count());
  rows.for_each([&](int64_t position, const Rows::Offsets& at, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t along = position_of(wide.data<int64_t>()[position + i], x.shape()[axis]);
      starts[position + i] = at[0] + i * rows.steps()[0] + along * axis_stride;
    }
  });
  return starts;
}

struct Runs {
  Shape starts;
  int64_t length;
};

Runs addressed_runs(const Tensor& x, const Tensor& indices, int batch_axes) {
  const Tensor wide = convert(indices, DType::Int64);
  const int64_t depth = indices.shape().back();
  const int64_t per_batch = count_between(indices.shape(), batch_axes, indices.rank() - 1);
  const int64_t count = count_between(indices.shape(), 0, indices.rank() - 1);
  check_memory(count, sizeof(int64_t));
  Runs runs = {Shape(count), count_between(x.shape(), batch_axes + depth, x.rank())};
  const int64_t* index = wide.data<int64_t>();
  for (int64_t run = 0; run < std::ssize(runs.starts); ++run) {
    int64_t start = run / per_batch;
    for (int64_t axis = batch_axes; axis < batch_axes + depth; ++axis) {
      start = start * x.shape()[axis] + position_of(*index++, x.shape()[axis]);
    }
    runs.starts[run] = start * runs.length;
  }
  return runs;
}

Tensor scatter(const Tensor& x, const Runs& runs, const Tensor& updates, Combine combine) {
  if (combine == Combine::Replace) {
    Tensor result = x.clone();
    put(result, runs.starts, runs.length, updates);
    return result;
  }
  const Tensor result = convert(x, wide_type(x.dtype())).clone();
  const Tensor wide = convert(updates, result.dtype());
  with_wide_type(x.dtype(), [&]<class T>(T) {
    const T* update = wide.data<T>();
    for (const int64_t start : runs.starts) {
      for (T& element : result.values<T>().subspan(start, runs.length)) {
        element = combined(combine, element, *update++);
      }
    }
  });
  return convert(result, x.dtype());
}

/// Calls `visit` with the position of each element that a cast to Bool makes true.
template <class Visit>
void for_non_zero(const Tensor& x, Visit visit) {
  std::array<uint8_t, kChunk> mask;
  for (int64_t first = 0; first < x.count(); first += kChunk) {
    const int64_t count = std::min(kChunk, x.count() - first);
    map_chunk({ir::Fn::Cast, DType::Bool}, std::array{Chunk{x.dtype(), address(x, first)}},
              mask.data(), count);
    for (int64_t i = 0; i < count; ++i) {
      if (mask[i] != 0) visit(first + i);
    }
  }
}

}  // namespace

void refuse_index(int64_t index, int64_t size) {
  fail("index {} is out of range for an axis of size {}", index, size);
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis) {
  const Tensor wide = convert(indices, DType::Int64);
  const int64_t size = x.shape()[axis];
  const int64_t outer = count_between(x.shape(), 0, axis);
  const int64_t length = count_between(x.shape(), axis + 1, x.rank());
  Shape starts;
  check_memory(checked_mul(outer, indices.count()), sizeof(int64_t));
  starts.reserve(outer * indices.count());
  for (int64_t i = 0; i < outer && indices.count() > 0; ++i) {
    for (const int64_t index : wide.values<int64_t>()) {
      starts.push_back((i * size + position_of(index, size)) * length);
    }
  }
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return take(x, starts, length, std::move(shape));
}

Tensor blend(const Tensors& inputs, int axis) {
  Shape along(inputs[0].rank() - axis, 1);
  along[0] = inputs[1].count();
  const auto term = [&](size_t i) {
    return map({ir::Fn::Mul}, {gather(inputs[0], inputs[i], axis), inputs[i + 1].reshaped(along)});
  };
  Tensor sum = term(1);
  for (size_t i = 3; i < inputs.size(); i += 2) sum = map({ir::Fn::Add}, {sum, term(i)});
  return sum;
}

Tensor gather_elements(const Tensor& x, const Tensor& indices, int axis) {
  return take(x, element_starts(x, indices, axis), 1, indices.shape());
}

Tensor gather_nd(const Tensor& x, const Tensor& indices, int batch_axes) {
  const Runs runs = addressed_runs(x, indices, batch_axes);
  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  shape.insert(shape.end(), x.shape().begin() + batch_axes + indices.shape().back(),
               x.shape().end());
  return take(x, runs.starts, runs.length, std::move(shape));
}

Tensor scatter_elements(const ir::op::ScatterElements& op, const Tensors& inputs) {
  return scatter(inputs[0], {element_starts(inputs[0], inputs[1], op.axis), 1}, inputs[2],
                 op.combine);
}

Tensor scatter_nd(const ir::op::ScatterNd& op, const Tensors& inputs) {
  return scatter(inputs[0], addressed_runs(inputs[0], inputs[1], 0), inputs[2], op.combine);
}

int64_t count_non_zero(const Tensor& x) {
  int64_t count = 0;
  for_non_zero(x, [&](int64_t) { ++count; });
  return count;
}

void find_non_zero(const Tensor& x, const Tensor& result) {
  const int64_t count = result.shape()[1];
  int64_t found = 0;
  for_non_zero(x, [&](int64_t rest) {
    // The caller's memory may have changed since it was counted.
    if (found == count) return;
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      result.data<int64_t>()[axis * count + found] = rest % x.shape()[axis];
      rest /= x.shape()[axis];
    }
    ++found;
  });
}

Tensor non_zero(const Tensor& x) {
  Tensor result(DType::Int64, {x.rank(), count_non_zero(x)});
  find_non_zero(x, result);
  return result;
}

}  // namespace conrod::reference
