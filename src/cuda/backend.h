#pragma once

#include <memory>
#include <optional>
#include <string>

#include "plan/backend.h"

namespace conrod::cuda {

/// Why GPU `index` cannot be used and what to do about it, or nothing if it can.
std::optional<std::string> obstacle(int index);

/// Whether the first GPU would serve if NVRTC were there.
bool lacks_only_nvrtc();

/// Whether the machine has an NVIDIA GPU at all, usable or not.
bool has_gpu();

/// Fails with the obstacle, if there is one.
std::shared_ptr<plan::Backend> make_backend(int index, const plan::BackendOptions& options);

/// Makes work that is later enqueued on `stream` wait for the run that gave `tensor`, and keeps
/// the tensor's memory from reuse until that work is done. Streams are CUDA's handles.
void hand_over(const Tensor& tensor, uintptr_t stream);

}  // namespace conrod::cuda
