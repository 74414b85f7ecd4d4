#include "cuda/backend.h"

#include "base/error.h"

namespace conrod::cuda {

std::optional<std::string> obstacle(int /*index*/) { return "this build has no CUDA backend"; }

bool has_gpu() { return false; }

std::shared_ptr<plan::Backend> make_backend(int index, const plan::BackendOptions& /*options*/) {
  fail("{}", *obstacle(index));
}

void hand_over(const Tensor& /*tensor*/, uintptr_t /*stream*/) {}

}  // namespace conrod::cuda
