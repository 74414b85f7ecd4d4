#include "cuda/streams.h"

#include <bit>

#include "cuda/nvtx.h"
#include "cuda/queue.h"

namespace conrod::cuda {
namespace {

/// Sets this thread's capture mode, and leaves the old one in `mode`.
void exchange_capture_mode(int& mode) {
  static const Entry<int*> kExchange(driver().library, "cuThreadExchangeStreamCaptureMode",
                                     Driver::explain);
  kExchange.status(&mode);
}

class RelaxedCapture final : public plan::Streams::Capture {
 public:
  explicit RelaxedCapture(uint64_t capture_id) {
    id = capture_id;
    exchange_capture_mode(mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() override { exchange_capture_mode(mode_); }

 private:
  static constexpr int kRelaxed = 2;
  int mode_ = kRelaxed;
};

class LentQueue final : public ir::DeviceQueue {
 public:
  explicit LentQueue(Queue& queue) : queue_(queue) {}

  uintptr_t stream() const override { return std::bit_cast<uintptr_t>(queue_.stream()); }
  Tensor allocate(DType dtype, const Shape& shape) override {
    return queue_.allocate(dtype, shape);
  }

  Tensor copy(const Tensor& tensor) override {
    Tensor fresh = allocate(tensor.dtype(), tensor.shape());
    queue_.copy(tensor, fresh);
    return fresh;
  }

  void order(uintptr_t first, uintptr_t then) override {
    const Owned<Event> reached = make_event(queue_.gpu(), false);
    driver().record_event(reached.get(), std::bit_cast<Stream>(first));
    driver().order_after(std::bit_cast<Stream>(then), reached.get(), 0);
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Streams::Capture> Streams::join_capture(uintptr_t stream) const {
  if (stream <= 1) return nullptr;  // the legacy default stream cannot be captured
  const Current current(gpu_);
  int status = 0;
  uint64_t id = 0;
  const GraphNode* tails = nullptr;
  size_t count = 0;
  // A stream that cannot be asked fails at its first launch, with a better message.
  driver().capture_info.status(std::bit_cast<Stream>(stream), &status, &id, nullptr, &tails,
                               &count);
  return status != 0 ? std::make_unique<RelaxedCapture>(id) : nullptr;
}

void Streams::dedicate(plan::Queue& queue) const { Queue::from(queue).dedicate(); }

void Streams::lend(plan::Queue& queue, const ir::Origins& origins,
                   FunctionRef<void(ir::DeviceQueue&)> work) const {
  const NvtxRange range(&origins);
  LentQueue lent(Queue::from(queue));
  work(lent);
}

}  // namespace conrod::cuda
