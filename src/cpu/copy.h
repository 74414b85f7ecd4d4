#pragma once

#include "cpu/loops.h"

namespace conrod::cpu {

/// Copies a tensor from one set of strides to another.
class Copy {
 public:
  Copy(DType dtype, const Shape& shape, const Shape& from, const Shape& to)
      : size_(size_of(dtype)), grid_(Grid::following_output(shape, {from, to})) {}

  /// The offsets count elements.
  void run(Machine& machine, const void* from, void* to, int64_t from_offset = 0,
           int64_t to_offset = 0) const {
    grid_.for_blocks(machine, grid_.columns.step() == 1 ? 0.1 : 0.5, [&](const Block& block) {
      copy_matrix(size_,
                  {static_cast<const char*>(from) + (from_offset + grid_.offset(block, 0)) * size_,
                   grid_.rows.step(0), grid_.columns.step(0)},
                  {static_cast<char*>(to) + (to_offset + grid_.offset(block, 1)) * size_,
                   grid_.rows.step(1), grid_.columns.step(1)},
                  block.rows, block.columns);
    });
  }

 private:
  int64_t size_;
  Grid grid_;
};

}  // namespace conrod::cpu
