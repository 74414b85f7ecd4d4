// Walking several strided tensors of one shape together.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/function_ref.h"
#include "base/tensor.h"

namespace conrod::reference {

/// Less work than this many elements is not worth a thread.
constexpr int64_t kGrain = 1 << 15;

/// The grain for items that each take `work` elements.
inline int64_t grain_for(int64_t work) { return 1 + kGrain / std::max<int64_t>(work, 1); }

inline void* address(const Tensor& tensor, int64_t element) {
  return tensor.data<char>() + element * size_of(tensor.dtype());
}

/// The product of the sizes of the axes from `begin` up to `end`.
int64_t count_between(const Shape& shape, int64_t begin, int64_t end);

/// The strides that read a dense tensor of `shape` as if it were broadcast to `rank` axes.
Shape broadcast_strides(const Shape& shape, size_t rank);
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// The elements of a shape in row-major order, as rows that are as long as the strides allow.
class Rows {
 public:
  /// One number of elements for each tensor.
  using Offsets = std::array<int64_t, 3>;
  struct Axis {
    int64_t size;
    Offsets strides;
  };
  /// Is given the row's position among all elements, its place in each tensor, and its length.
  using Visitor = FunctionRef<void(int64_t position, const Offsets& offsets, int64_t count)>;

  explicit Rows(std::vector<Axis> axes);
  Rows(const Shape& shape, const std::vector<Shape>& strides);

  /// Neighbours are merged and those of size 1 left out, but there is at least one.
  const std::vector<Axis>& axes() const { return axes_; }
  /// The strides along a row.
  const Offsets& steps() const { return axes_.back().strides; }

  /// Runs on several threads, each with at least `grain` elements, and so may cut rows.
  void for_each(Visitor visitor, int64_t grain = kGrain) const;

 private:
  void walk(int64_t begin, int64_t end, Visitor visitor) const;

  std::vector<Axis> axes_;
  int64_t count_ = 1;
};

}  // namespace conrod::reference
