// A Host operation that a plugin defined, and which may have a kernel for the GPU too.
#pragma once

#include "base/error.h"
#include "ir/ops.h"

namespace conrod::ir {

/// What a run on a GPU lends to a plugin's kernel.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;

  /// CUDA's handle of the stream on which the inputs become ready and the outputs are awaited.
  virtual uintptr_t stream() const = 0;
  /// Uninitialised memory for work on that stream. It may be dropped as soon as that is enqueued.
  virtual Tensor allocate(DType dtype, const Shape& shape) = 0;
  /// Enqueues a copy, from the host or the device, into fresh device memory.
  virtual Tensor copy(const Tensor& tensor) = 0;
  /// Makes what is later enqueued on `then` wait for what is on `first` now.
  virtual void order(uintptr_t first, uintptr_t then) = 0;
};

using DeviceFunction = std::function<Data(const Data& inputs, DeviceQueue& queue)>;

/// A `HostFunction`, in which the planner can find the other kernel. Either may be missing.
struct CustomFunction {
  std::function<Data(const Data& inputs)> on_host;
  DeviceFunction on_device;

  void expect_host_kernel() const {
    CONROD_CHECK(on_host,
                 "its plugin has a kernel only for the GPU\n"
                 "  use the device 'cuda', or give the plugin a CPU kernel too");
  }

  Data operator()(const Data& inputs, const Binding& /*binding*/) const {
    expect_host_kernel();
    return on_host(inputs);
  }
};

}  // namespace conrod::ir
