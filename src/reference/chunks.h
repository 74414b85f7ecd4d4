// Elementwise functions on a few adjacent elements, in memory that the caller provides.
#pragma once

#include <span>

#include "ir/ops.h"

namespace conrod::reference {

struct Chunk {
  DType dtype;
  const void* data;
};

/// Whether chunks can hold `dtype`.
inline bool has_arithmetic(DType dtype) {
  return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool;
}

/// The type of what `op` gives. Only the types of the operands are read.
DType mapped_type(const ir::op::Map& op, std::span<const Chunk> operands);

/// As `map`, on at most `kChunk` elements, which `result` must not overlap. It allocates nothing.
void map_chunk(const ir::op::Map& op, std::span<const Chunk> operands, void* result, int64_t count);

}  // namespace conrod::reference
