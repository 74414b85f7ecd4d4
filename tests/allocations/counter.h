#pragma once

#include <cstdint>

namespace conrod {

/// The calls of operator new so far, on any thread and in any library. A tensor's elements come
/// from elsewhere, but never without an owner that is counted here.
int64_t allocations_so_far();

}  // namespace conrod
