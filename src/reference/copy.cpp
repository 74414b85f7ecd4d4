// Copying elements, which depends only on their size.
#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "reference/evaluate.h"
#include "reference/operations.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

template <int Bytes>
using Cell = std::array<std::byte, Bytes>;

/// Calls `body` with a value of a type that copies as `dtype` does.
template <class Body>
void with_cell(DType dtype, const Body& body) {
  if (dtype == DType::String) return body(std::string());
  switch (size_of(dtype)) {
    case 1: return body(Cell<1>());
    case 2: return body(Cell<2>());
    case 4: return body(Cell<4>());
    case 8: return body(Cell<8>());
    default: return body(Cell<16>());
  }
}

template <class T>
void copy_run(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1 && count > 4) {
    std::copy_n(from, count, to);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
}

/// Transposes 4 x 4 elements of four bytes in registers.
void transpose_square(const Cell<4>* from, int64_t from_step, Cell<4>* to, int64_t to_step) {
  using Row [[gnu::vector_size(16)]] = uint32_t;
  const auto load = [&](int row) {
    Row values;
    std::memcpy(&values, from + row * from_step, sizeof(Row));
    return values;
  };
  const auto store = [&](int row, Row values) {
    std::memcpy(to[row * to_step].data(), &values, sizeof(Row));
  };
  const auto low = [](Row a, Row b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
  const auto high = [](Row a, Row b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
  store(0, low(low(load(0), load(2)), low(load(1), load(3))));
  store(1, high(low(load(0), load(2)), low(load(1), load(3))));
  store(2, low(high(load(0), load(2)), high(load(1), load(3))));
  store(3, high(high(load(0), load(2)), high(load(1), load(3))));
}

/// The source's elements are adjacent along `side`.
template <class T>
void copy_tile(const T* from, T* to, const Rows::Axis& side, const Rows::Axis& down) {
  int64_t i = 0;
  if constexpr (std::is_same_v<T, Cell<4>>) {
    for (; down.strides[1] == 1 && down.size % 4 == 0 && i + 4 <= side.size; i += 4) {
      for (int64_t j = 0; j < down.size; j += 4) {
        transpose_square(from + j * down.strides[0] + i, down.strides[0],
                         to + i * side.strides[1] + j, side.strides[1]);
      }
    }
  }
  for (; i < side.size; ++i) {
    copy_run(from + i, down.strides[0], to + i * side.strides[1], down.strides[1], down.size);
  }
}

/// Copies square tiles of the last axis and the axis `across`, so that both sides stay in cache.
template <class T>
void copy_tiles(std::vector<Rows::Axis> axes, int64_t across, const T* from, T* to) {
  constexpr int64_t kTile = 64;
  const Rows::Axis down = axes.back();
  const Rows::Axis side = axes[across];
  axes.pop_back();
  // The third offset counts the elements of `side` that come before the tile.
  axes[across] = {ceil_div(side.size, kTile),
                  {side.strides[0] * kTile, side.strides[1] * kTile, kTile}};
  const auto copy_strip = [&](const T* source, T* target, int64_t width) {
    for (int64_t at = 0; at < down.size; at += kTile) {
      copy_tile(source + at * down.strides[0], target + at * down.strides[1], {width, side.strides},
                {std::min(kTile, down.size - at), down.strides});
    }
  };
  const Rows strips(std::move(axes));
  const Rows::Offsets& steps = strips.steps();
  strips.for_each(
      [&](int64_t, const Rows::Offsets& at, int64_t count) {
        for (int64_t i = 0; i < count; ++i) {
          copy_strip(from + at[0] + i * steps[0], to + at[1] + i * steps[1],
                     std::min(kTile, side.size - at[2] - i * steps[2]));
        }
      },
      grain_for(down.size * std::min(kTile, side.size)));
}

template <class T>
void copy_rows(const Rows& rows, const T* from, T* to) {
  const Rows::Offsets& steps = rows.steps();
  const auto& axes = rows.axes();
  const auto adjacent =
      std::ranges::find(axes, 1, [](const Rows::Axis& axis) { return axis.strides[0]; });
  if (std::abs(steps[0]) > 1 && adjacent != axes.end()) {
    return copy_tiles(axes, adjacent - axes.begin(), from, to);
  }
  rows.for_each([&](int64_t, const Rows::Offsets& at, int64_t count) {
    copy_run(from + at[0], steps[0], to + at[1], steps[1], count);
  });
}

/// What strings hold beyond their tensor, where nothing counts it.
int64_t letters_in(std::span<const std::string> texts) {
  int64_t letters = 0;
  for (const std::string& text : texts) letters += std::ssize(text);
  return letters;
}

}  // namespace

void copy_strided(DType dtype, const Shape& shape, const void* from, const Shape& from_strides,
                  void* to, const Shape& to_strides) {
  std::vector<Rows::Axis> axes;
  axes.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return;
    const Rows::Axis added = {shape[axis], {from_strides[axis], to_strides[axis]}};
    const auto inner = [&](const Rows::Axis& other) {
      return std::abs(other.strides[1]) < std::abs(added.strides[1]);
    };
    axes.insert(std::ranges::find_if(axes, inner), added);
  }
  const Rows rows(std::move(axes));
  with_cell(dtype, [&]<class T>(const T&) {
    copy_rows(rows, static_cast<const T*>(from), static_cast<T*>(to));
  });
}

Tensor view(const Tensor& x, Shape shape, const Shape& strides, int64_t offset) {
  Tensor result(x.dtype(), std::move(shape));
  if (result.count() == 0) return result;
  if (x.dtype() == DType::String) {
    check_memory(result.count() / x.count(), letters_in(x.values<std::string>()));
  }
  copy_strided(x.dtype(), result.shape(), address(x, offset), strides, result.data(),
               dense_strides(result.shape()));
  return result;
}

Tensor take(const Tensor& x, const Shape& starts, int64_t length, Shape shape) {
  Tensor result(x.dtype(), std::move(shape));
  if (x.dtype() == DType::String) {
    int64_t letters = 0;
    for (const int64_t at : starts)
      letters += letters_in(x.values<std::string>().subspan(at, length));
    check_memory(letters);
  }
  ThreadPool::shared().for_ranges(
      std::ssize(starts), grain_for(length), [&](int64_t i, int64_t end) {
        with_cell(x.dtype(), [&]<class T>(const T&) {
          for (; i < end; ++i) {
            copy_run(x.data<T>() + starts[i], 1, result.data<T>() + i * length, 1, length);
          }
        });
      });
  return result;
}

void put(const Tensor& x, const Shape& starts, int64_t length, const Tensor& from) {
  with_cell(x.dtype(), [&]<class T>(const T&) {
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      copy_run(from.data<T>() + i * length, 1, x.data<T>() + starts[i], 1, length);
    }
  });
}

Tensor where(const Tensors& operands, const Shape& shape) {
  std::vector<Shape> strides;
  for (const Tensor& operand : operands) {
    strides.push_back(broadcast_strides(operand.shape(), shape.size()));
  }
  const Rows rows(shape, strides);
  const Rows::Offsets& steps = rows.steps();
  Tensor result(operands[1].dtype(), shape);
  rows.for_each([&](int64_t position, const Rows::Offsets& at, int64_t count) {
    with_cell(result.dtype(), [&]<class T>(const T&) {
      for (int64_t i = 0; i < count; ++i) {
        const int side = operands[0].data<uint8_t>()[at[0] + i * steps[0]] != 0 ? 1 : 2;
        result.data<T>()[position + i] = operands[side].data<T>()[at[side] + i * steps[side]];
      }
    });
  });
  return result;
}

}  // namespace conrod::reference
