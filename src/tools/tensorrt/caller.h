// The device and the memory of a program that was written for TensorRT, and so gives bare
// addresses.
#pragma once

#include <optional>

#include "base/tensor.h"

namespace conrod::tools::tensorrt {

/// $CONROD_TENSORRT_DEVICE, or else the GPU of this thread's CUDA context, or else the first GPU.
/// It is the CPU, with a note, only if CUDA sees no GPU: no address can then be a GPU's.
Device callers_device();

/// The caller's memory, for an engine on `device`. The driver says whether it is the host's.
Tensor tensor_at(uintptr_t address, DType dtype, Shape shape, Device device);

/// In order on `stream`. Complete when it returns, unless there is a stream and `to` is on a GPU.
void copy(const Tensor& from, const Tensor& to, std::optional<uintptr_t> stream);

}  // namespace conrod::tools::tensorrt
