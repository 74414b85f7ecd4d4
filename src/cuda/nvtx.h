#pragma once

#include "ir/graph.h"

namespace conrod::cuda {

/// Under a profiler such as Nsight Systems, names after their ONNX nodes the launches that this
/// thread makes while it exists. Without one it does nothing.
class NvtxRange {
 public:
  explicit NvtxRange(const ir::Origins* origins);
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();

 private:
  bool pushed_ = false;
};

}  // namespace conrod::cuda
