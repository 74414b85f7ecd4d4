#include "reference/product.h"

#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "base/thread_pool.h"
#include "reference/elements.h"
#include "reference/evaluate.h"
#include "reference/operations.h"
#include "reference/rows.h"

namespace conrod::reference {
namespace {

constexpr int64_t kPanelDepth = 128;
constexpr int64_t kBlockRows = 512;

/// Rows of the left matrix, to be multiplied by a dense panel and added to the result.
template <class T>
struct Block {
  const T* left;
  int64_t left_stride;
  const T* panel;
  T* result;
  int64_t result_stride;
  int64_t rows;
  int64_t depth;
  int64_t width;
};

/// Works on tiles of four rows and two vectors, whose sums stay in registers.
template <class T, int VectorBytes>
[[gnu::always_inline]] inline void multiply_tiles(const Block<T>& block) {
  using Vector [[gnu::vector_size(VectorBytes)]] = T;
  constexpr int64_t kLanes = VectorBytes / sizeof(T);
  constexpr int64_t kRows = 4;
  for (int64_t row = 0; row < block.rows; row += kRows) {
    std::array<const T*, kRows> left;
    for (int64_t i = 0; i < kRows; ++i) {
      left[i] = block.left + std::min(row + i, block.rows - 1) * block.left_stride;
    }
    for (int64_t column = 0; column < block.width; column += 2 * kLanes) {
      Vector sums[kRows][2] = {};  // NOLINT(*-c-arrays): a template argument drops the attribute
      for (int64_t k = 0; k < block.depth; ++k) {
        Vector low;
        Vector high;
        std::memcpy(&low, block.panel + k * kPanelWidth + column, VectorBytes);
        std::memcpy(&high, block.panel + k * kPanelWidth + column + kLanes, VectorBytes);
#pragma GCC unroll 4
        for (int64_t i = 0; i < kRows; ++i) {
          sums[i][0] += left[i][k] * low;
          sums[i][1] += left[i][k] * high;
        }
      }
      std::array<T, kRows * 2 * kLanes> tile;
      std::memcpy(tile.data(), sums, sizeof(sums));
      const int64_t width = std::min(2 * kLanes, block.width - column);
      for (int64_t i = 0; i < std::min(kRows, block.rows - row); ++i) {
        T* result = block.result + (row + i) * block.result_stride + column;
        for (int64_t j = 0; j < width; ++j) result[j] += tile[i * 2 * kLanes + j];
      }
    }
  }
}

#if defined(__x86_64__)
[[gnu::target("avx2,fma")]] void multiply_with_avx2(const Block<float>& block) {
  multiply_tiles<float, 32>(block);
}
#endif

template <class T>
void multiply_block(const Block<T>& block) {
#if defined(__x86_64__)
  if constexpr (std::is_same_v<T, float>) {
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      return multiply_with_avx2(block);
    }
  }
#endif
  multiply_tiles<T, 16>(block);
}

template <class T>
void pack(const Panel& panel, const T* right, int64_t first, int64_t depth, T* packed) {
  const int64_t taps = std::ssize(panel.offsets) / kPanelWidth;
  for (int64_t k = first; k < first + depth; ++k) {
    const int64_t base = panel.right + k / taps * panel.stride;
    for (const int64_t offset :
         std::span(panel.offsets).subspan(k % taps * kPanelWidth, kPanelWidth)) {
      *packed++ = offset >= 0 ? right[base + offset] : 0;
    }
  }
}

template <class T>
void multiply_all(const Products& p, const T* left, const T* right, T* result,
                  FunctionRef<Panel(int64_t, int64_t, int64_t)> locate) {
  const int64_t panels = ceil_div(p.columns, kPanelWidth);
  const int64_t blocks = ceil_div(p.rows, kBlockRows);
  const auto run = [&](int64_t task) {
    const int64_t product = task / (panels * blocks);
    const int64_t row = task / panels % blocks * kBlockRows;
    const int64_t column = task % panels * kPanelWidth;
    const int64_t width = std::min(kPanelWidth, p.columns - column);
    const Panel panel = locate(product, column, width);
    alignas(64) std::array<T, kPanelDepth * kPanelWidth> packed;
    for (int64_t k = 0; k < p.depth; k += kPanelDepth) {
      const int64_t depth = std::min(kPanelDepth, p.depth - k);
      pack(panel, right, k, depth, packed.data());
      multiply_block(Block<T>{left + panel.left + row * p.depth + k, p.depth, packed.data(),
                              result + (product * p.rows + row) * p.columns + column, p.columns,
                              std::min(kBlockRows, p.rows - row), depth, width});
    }
  };
  ThreadPool::shared().for_ranges(p.count * panels * blocks, grain_for(p.depth * kPanelWidth),
                                  [&](int64_t begin, int64_t end) {
                                    for (int64_t task = begin; task < end; ++task) run(task);
                                  });
}

/// Which of the matrices of `x` takes part in product number `product` of `batch`.
int64_t matrix_number(const Tensor& x, const Shape& batch, int64_t product) {
  int64_t number = 0;
  for (int64_t back = 1, stride = 1; back <= x.rank() - 2; ++back) {
    const int64_t size = x.shape().end()[-2 - back];
    if (size != 1) number += product % size * stride;
    product /= batch.end()[-back];
    stride *= size;
  }
  return number;
}

}  // namespace

Tensor multiply(const Products& products, const Tensor& left, const Tensor& right, Shape shape,
                FunctionRef<Panel(int64_t, int64_t, int64_t)> locate) {
  const DType dtype = left.dtype() == right.dtype() ? left.dtype() : DType::Int32;
  const DType wide = wide_type(dtype);
  const Tensor a = convert(left, wide);
  const Tensor b = convert(right, wide);
  const Tensor result = Tensor::zeros(wide, std::move(shape));
  with_wide_type(wide, [&]<class T>(T) {
    using W = Wrapping<T>;
    multiply_all(products, a.data<W>(), b.data<W>(), result.data<W>(), locate);
  });
  return convert(result, dtype);
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Shape batch = broadcast_shapes({a.shape().begin(), a.shape().end() - 2},
                                       {b.shape().begin(), b.shape().end() - 2});
  const Products p = {element_count(batch), a.shape().end()[-2], a.shape().back(),
                      b.shape().back()};
  Shape shape = batch;
  shape.insert(shape.end(), {p.rows, p.columns});
  return multiply(p, a, b, std::move(shape), [&](int64_t product, int64_t column, int64_t width) {
    Panel panel = {matrix_number(a, batch, product) * p.rows * p.depth,
                   matrix_number(b, batch, product) * p.depth * p.columns, p.columns,
                   Shape(kPanelWidth, -1)};
    std::iota(panel.offsets.begin(), panel.offsets.begin() + width, column);
    return panel;
  });
}

Tensor attention(const ir::op::Attention& op, const Tensors& inputs) {
  const DType wide = wide_type(inputs[0].dtype());
  const auto input = [&](int i) { return convert(inputs[i], wide); };
  const int rank = inputs[0].rank();
  ir::Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);

  Tensor scores = matmul(input(0), transpose(input(1), order));
  scores = map({ir::Fn::Mul}, {scores, convert(Tensor::scalar(op.scale), wide)});
  if (inputs.size() > 3) scores = map({ir::Fn::Add}, {scores, input(3)});
  return convert(matmul(softmax({rank - 1}, scores), input(2)), inputs[0].dtype());
}

}  // namespace conrod::reference
