#include "cuda/memory.h"

#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "base/system.h"
#include "base/text.h"
#include "base/unavailable.h"

namespace conrod::cuda {
namespace {

std::atomic<int64_t> held_by_all = 0;

/// CUDA spells the legacy default stream both 0 and 1.
Stream normalised(Stream stream) {
  return reinterpret_cast<uintptr_t>(stream) == 1 ? nullptr : stream;
}

/// Sixteen sizes to each doubling, so that shapes that vary still meet spare blocks.
int64_t size_class(int64_t bytes) {
  if (memory_is_exact()) return bytes;
  constexpr int64_t kSmallest = 512;
  const auto step = std::max(kSmallest, static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 16));
  return std::max(kSmallest, checked_add(bytes, step - 1) / step * step);
}

}  // namespace

bool memory_is_exact() {
  static const bool asked = environment("CONROD_EXACT_MEMORY").has_value();
  return asked;
}

std::shared_ptr<void> Memory::allocate(int64_t bytes) {
  const Current current(gpu_);
  void* address = nullptr;
  const int64_t allowed = gpu_.memory_bytes - held_by_all;
  const int status = bytes > allowed
                         ? Driver::kOutOfMemory
                         : driver().allocate.status(&address, std::max<int64_t>(bytes, 1));
  if (status == Driver::kOutOfMemory) {
    size_t available = 0;
    size_t total = 0;
    driver().memory_info(&available, &total);
    throw Unavailable(
        fmt::format("out of GPU memory: {} more were needed, and {} of {} are free\n"
                    "  use smaller inputs, or the precision fp16",
                    human_bytes(bytes), human_bytes(std::min<int64_t>(available, allowed)),
                    human_bytes(std::min<int64_t>(total, gpu_.memory_bytes))));
  }
  CONROD_CHECK(status == 0, "cannot allocate GPU memory: {}", Driver::explain(status));
  held_by_all += bytes;
  peak_ = std::max(peak_.load(), held_ += bytes);
  return {address, [self = shared_from_this(), bytes](void* owned) {
            const Current inner(self->gpu_);
            driver().free.status(owned);
            self->held_ -= bytes;
            held_by_all -= bytes;
          }};
}

Tensor Memory::upload(const Tensor& tensor) {
  const std::shared_ptr<void> memory = allocate(tensor.byte_size());
  if (tensor.count() > 0) {
    const Current current(gpu_);
    auto* const this_thread = reinterpret_cast<Stream>(2);  // NOLINT(performance-no-int-to-ptr)
    driver().copy(memory.get(), tensor.data(), tensor.byte_size(), this_thread);
    driver().await_stream(this_thread);
  }
  return {tensor.dtype(), tensor.shape(), memory.get(), memory, gpu_.device()};
}

/// The deleter of a tensor's owner, by which the tensor is also traced to its block.
struct Pool::Lease {
  std::shared_ptr<Pool> pool;
  Block block;

  void operator()(const void*) { pool->take_back(std::move(block)); }
};

Tensor Pool::allocate(DType dtype, const Shape& shape, Stream stream) {
  constexpr int64_t kMostIdleBytes = int64_t{64} << 20;
  Block block{.bytes = size_class(checked_mul(element_count(shape), size_of(dtype)))};
  {
    decltype(spare_) freed;
    const std::lock_guard lock(mutex_);
    if (const auto found = spare_.find(block.bytes); found != spare_.end()) {
      block = std::move(spare_.extract(found).mapped());
      spare_bytes_ -= block.bytes;
    } else if (spare_bytes_ > kMostIdleBytes) {
      freed.swap(spare_);
      spare_bytes_ = 0;
    }
  }
  block.readers.erase(normalised(stream));
  const bool read_on_default_stream = block.readers.erase(nullptr) > 0;
  // Any other stream may be gone by now, so only the driver can tell when it is done.
  if (!std::exchange(block.readers, {}).empty()) block.memory.reset();
  if (block.memory == nullptr) block.memory = memory_->allocate(block.bytes);
  if (read_on_default_stream) {
    const Owned<Event> released = make_event(memory_->gpu(), false);
    driver().record_event(released.get(), nullptr);
    driver().order_after(stream, released.get(), 0);
  }
  void* address = block.memory.get();
  const std::shared_ptr<const void> owner(address, Lease{shared_from_this(), std::move(block)});
  return {dtype, shape, address, owner, memory_->gpu().device()};
}

void Pool::take_back(Block block) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  if (pinned_) return pinned_->push_back(std::move(block.memory));
  spare_bytes_ += block.bytes;
  spare_.emplace(block.bytes, std::move(block));
}

void Pool::mark(Owned<Event> event, Stream stream) {
  const std::lock_guard lock(mutex_);
  done_.swap(event);
  stream_ = stream;
}

void Pool::close() {
  decltype(spare_) spare;
  decltype(pinned_) pinned;
  const std::lock_guard lock(mutex_);
  closed_ = true;
  spare.swap(spare_);
  pinned.swap(pinned_);
}

void Pool::pin() {
  const std::lock_guard lock(mutex_);
  // Freeing them would wait for the whole card, which a capture forbids.
  pinned_.emplace();
  for (auto& [bytes, block] : spare_) pinned_->push_back(std::move(block.memory));
  spare_.clear();
  spare_bytes_ = 0;
}

void Pool::hand_over(const Tensor& tensor, Stream consumer) {
  Lease* lease = std::get_deleter<Lease>(tensor.owner());
  if (lease == nullptr) return;
  Pool& pool = *lease->pool;
  std::unique_lock lock(pool.mutex_);
  lease->block.readers.insert(normalised(consumer));
  if (normalised(consumer) == normalised(pool.stream_)) return;
  const Owned<Event> done = pool.done_;
  lock.unlock();
  const Current current(pool.memory_->gpu());
  if (done != nullptr) driver().order_after(consumer, done.get(), 0);
}

}  // namespace conrod::cuda
