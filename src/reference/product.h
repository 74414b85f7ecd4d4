// The blocked matrix product under MatMul and the convolutions.
#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "base/tensor.h"

namespace conrod::reference {

/// `count` products of a [rows, depth] matrix and a [depth, columns] one.
struct Products {
  int64_t count;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// The most columns that are multiplied at a time.
constexpr int64_t kPanelWidth = 64;

/// Where the operands of one product lie, for some of its columns. All count elements.
///
/// The left matrix is dense. Column `j` of row `k` of the right one lies at
/// `right + k / taps * stride + offsets[k % taps * kPanelWidth + j]`, or is zero if that offset
/// is negative. So it may be the windows of a picture, with `offsets` giving `taps` rows.
struct Panel {
  int64_t left = 0;
  int64_t right = 0;
  int64_t stride = 0;
  Shape offsets;
};

/// The products, one after another in a tensor of `shape`.
Tensor multiply(const Products& products, const Tensor& left, const Tensor& right, Shape shape,
                FunctionRef<Panel(int64_t product, int64_t column, int64_t width)> locate);

}  // namespace conrod::reference
