#pragma once

#include <memory>
#include <string>

#include "base/tensor.h"
#include "cuda/driver.h"

namespace conrod::cuda {

/// One card, and the context to use it in: the one that was current where it was opened, as PyCUDA
/// needs, or else the primary one, which other CUDA libraries in the process share.
struct Gpu {
  /// Fails, with the remedy, if the card cannot be used. The result lives as long as the process.
  static const Gpu& open(int index);

  Device device() const { return {Device::Kind::Cuda, index}; }
  bool is_hopper() const { return architecture == 90; }

  /// Whether its tensor cores take floats of this type as they are.
  bool multiplies(DType dtype) const {
    return dtype == DType::Float16 || (dtype == DType::BFloat16 && architecture >= 80);
  }

  int index = 0;
  std::string name;
  Context context = nullptr;
  int driver_version = 0;
  /// What kernels may use, such as 90 for Hopper. $CONROD_CUDA_ARCH lowers it below the card's own.
  int architecture = 0;
  bool lowered = false;
  int multiprocessors = 0;
  /// The most that one block may have.
  int shared_bytes = 0;
  /// What all engines together may hold, if $CONROD_CUDA_ARCH stands for a smaller card.
  int64_t memory_bytes = INT64_MAX;
};

/// Makes a card's context current on this thread while it exists.
class Current {
 public:
  explicit Current(const Gpu& gpu) : pushed_(driver().push_context.status(gpu.context) == 0) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    Context popped = nullptr;
    if (pushed_) driver().pop_context.status(&popped);
  }

 private:
  /// False once the caller has destroyed the context.
  bool pushed_;
};

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Releases `handle` through `release` when its last owner goes. That may fail without harm, as it
/// does once the process is ending.
template <class Handle>
Owned<Handle> own(const Gpu& gpu, Handle handle, const Entry<Handle>& release) {
  return {handle, [&gpu, &release](Handle owned) {
            const Current current(gpu);
            release.status(owned);
          }};
}

/// A stream that is `isolated` does not wait for the default stream, nor that for it.
Owned<Stream> make_stream(const Gpu& gpu, bool isolated);
Owned<Event> make_event(const Gpu& gpu, bool timed);

}  // namespace conrod::cuda
