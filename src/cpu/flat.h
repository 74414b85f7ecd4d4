// Between a strided operand and adjacent elements, in the order of its loops.
#pragma once

#include "cpu/loops.h"

namespace conrod::cpu {

/// One operand of some loops.
struct Flat {
  const Loops& loops;
  int operand;
  /// Of an element, in bytes.
  int64_t size;

  /// Copies the `count` elements from position `first` on.
  void read(const void* data, int64_t first, int64_t count, void* to) const {
    loops.for_runs(first, count, [&](int64_t at, int64_t run) {
      const char* from = static_cast<const char*>(data) + loops.offset(at, operand) * size;
      copy_matrix(size, {from, 0, loops.step(operand)},
                  {static_cast<char*>(to) + (at - first) * size, 0, 1}, 1, run);
    });
  }

  void write(const void* from, int64_t first, int64_t count, void* data) const {
    loops.for_runs(first, count, [&](int64_t at, int64_t run) {
      char* to = static_cast<char*>(data) + loops.offset(at, operand) * size;
      copy_matrix(size, {static_cast<const char*>(from) + (at - first) * size, 0, 1},
                  {to, 0, loops.step(operand)}, 1, run);
    });
  }
};

}  // namespace conrod::cpu
