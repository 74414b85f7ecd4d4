#pragma once

#include <cstdint>

namespace conrod::reference {

[[noreturn]] void refuse_index(int64_t index, int64_t size);

/// Where an index into an axis of `size` leads, counting from its end if it is negative.
inline int64_t position_of(int64_t index, int64_t size) {
  const int64_t position = index < 0 ? index + size : index;
  if (static_cast<uint64_t>(position) >= size) refuse_index(index, size);
  return position;
}

}  // namespace conrod::reference
