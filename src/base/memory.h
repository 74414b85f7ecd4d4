// Linux grants more memory than it has, and kills the process that then uses it. So Conrod asks
// first. `allocate`, in bytes.h, does that for every tensor.
#pragma once

#include <cstdint>

namespace conrod {

/// Throws `Unavailable` unless there is room for `count` more items of `item_bytes` each. For
/// containers whose size a model or an input decides.
void check_memory(int64_t count, int64_t item_bytes = 1);

}  // namespace conrod
