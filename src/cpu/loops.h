// Walking strided tensors.
#pragma once

#include <vector>

#include "base/tensor.h"
#include "cpu/machine.h"
#include "reference/position.h"

namespace conrod::cpu {

/// Nested loops over several operands at once, with neighbouring axes merged wherever all the
/// operands allow it. One flat index counts the positions.
class Loops {
 public:
  /// Loops over `axes` of `shape`, the outermost first. `strides` has an entry for each operand.
  Loops(const Shape& shape, const std::vector<Shape>& strides, const std::vector<int>& axes);

  int64_t count() const { return count_; }
  /// At least 1.
  int rank() const { return static_cast<int>(levels_.size()); }
  /// The innermost loop's size, and an operand's step in it.
  int64_t inner() const { return levels_.back().size; }
  int64_t step(int operand = 0) const { return levels_.back().steps[operand]; }
  int64_t offset(int64_t index, int operand = 0) const;

  /// Removes the innermost loop and returns it.
  Loops take_inner();
  /// Nests a single loop inside the others.
  void put_inner(const Loops& single);
  /// Makes the loop in which `operand` is contiguous, if there is one, the innermost.
  void favour(int operand);
  /// Makes the last loop that has at least `size` steps, if there is one, the innermost.
  void favour_long(int64_t size);

  /// Cuts `count` positions from `first` on into runs within the innermost loop.
  void for_runs(int64_t first, int64_t count,
                FunctionRef<void(int64_t first, int64_t count)> visit) const;

 private:
  struct Level {
    int64_t size;
    Shape steps;
  };
  std::vector<Level> levels_;
  int64_t count_ = 1;
};

/// The axes `first`, ..., `end` - 1.
std::vector<int> axis_range(int first, int end);
/// The axes by falling stride.
std::vector<int> memory_order(const Shape& strides);

/// `length` items in `count` pieces whose sizes differ by at most one.
struct Cut {
  int64_t length = 1;
  int64_t count = 1;

  int64_t first(int64_t piece) const { return piece * length / count; }
  int64_t size(int64_t piece) const { return first(piece + 1) - first(piece); }
  int64_t largest() const { return (length + count - 1) / count; }
};

/// Cuts `length` items into pieces of at most `most`, so that the threads finish together. Each
/// piece makes `tasks` tasks, and each task costs as much as `overhead` more items would.
Cut balanced_cut(int64_t length, int64_t most, int64_t tasks, double overhead, int threads);

/// A rectangle of a `Grid`.
struct Block {
  int64_t row, rows, column, columns;
};

/// Operands of one shape, seen as matrices.
struct Grid {
  Loops rows;
  /// A single loop.
  Loops columns;

  /// The columns run along the last operand's memory.
  static Grid following_output(const Shape& shape, const std::vector<Shape>& strides);

  int64_t offset(const Block& block, int operand) const {
    return rows.offset(block.row, operand) + block.column * columns.step(operand);
  }
  /// Covers the grid in parallel, with blocks whose rows are evenly spaced.
  void for_blocks(Machine& machine, double cycles_per_element,
                  FunctionRef<void(const Block&)> visit) const;
};

inline int64_t indexed_offset(int64_t index, simd::Span axis) {
  return reference::position_of(index, axis.count) * axis.step;
}

/// A matrix in memory. Steps count elements.
template <class T>
struct Strided {
  T* data;
  int64_t row_step;
  int64_t column_step;
};

/// Calls `visit` with an element's size in bytes as a constant: 1, 2, 4, 8 or 16.
template <class Visit>
void with_size(int64_t size, Visit visit) {
  switch (size) {
    case 1: return visit(std::integral_constant<int, 1>());
    case 2: return visit(std::integral_constant<int, 2>());
    case 4: return visit(std::integral_constant<int, 4>());
    case 8: return visit(std::integral_constant<int, 8>());
    default: return visit(std::integral_constant<int, 16>());
  }
}

/// Copies a matrix of elements of `size` bytes.
void copy_matrix(int64_t size, Strided<const void> from, Strided<void> to, int64_t rows,
                 int64_t columns);

}  // namespace conrod::cpu
