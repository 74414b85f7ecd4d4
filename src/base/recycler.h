#pragma once

#include <memory>

#include "base/tensor.h"

namespace conrod {

/// Makes host tensors for others to keep. Large ones leave their memory for the next when they die,
/// since the system takes longer to clear fresh pages than most kernels take to fill them.
class Recycler {
 public:
  /// Its elements are not set. It may outlive the recycler, and die on any thread.
  Tensor make(DType dtype, const Shape& shape);

  /// Gives the idle memory of all recyclers back to the system. False if there was none.
  static bool release_all();

 private:
  class Store;
  std::shared_ptr<Store> store_;
};

}  // namespace conrod
