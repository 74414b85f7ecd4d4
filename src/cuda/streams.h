#pragma once

#include "cuda/gpu.h"
#include "plan/streams.h"

namespace conrod::cuda {

class Streams : public plan::Streams {
 public:
  explicit Streams(const Gpu& gpu) : gpu_(gpu) {}

  std::unique_ptr<Capture> join_capture(uintptr_t stream) const override;
  void dedicate(plan::Queue& queue) const override;
  void lend(plan::Queue& queue, const ir::Origins& origins,
            FunctionRef<void(ir::DeviceQueue&)> work) const override;

 private:
  const Gpu& gpu_;
};

}  // namespace conrod::cuda
