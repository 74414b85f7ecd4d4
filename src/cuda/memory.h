#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "cuda/gpu.h"

namespace conrod::cuda {

/// CONROD_EXACT_MEMORY is set: blocks are not rounded up.
bool memory_is_exact();

/// One engine's device memory, straight from the driver. Thread-safe.
class Memory : public std::enable_shared_from_this<Memory> {
 public:
  explicit Memory(const Gpu& gpu) : gpu_(gpu) {}

  const Gpu& gpu() const { return gpu_; }
  /// Releasing it waits for the whole card. Fails, saying how much is free, if there is no room.
  std::shared_ptr<void> allocate(int64_t bytes);
  /// A copy of a host tensor, complete when this returns.
  Tensor upload(const Tensor& tensor);

  int64_t peak_bytes() const { return peak_; }
  void forget_peak() { peak_ = held_.load(); }

 private:
  const Gpu& gpu_;
  std::atomic<int64_t> held_ = 0;
  std::atomic<int64_t> peak_ = 0;
};

/// The tensors of one queue. A released block serves a later tensor at once, which is safe because
/// the queue's work runs in order. Tensors may be released on any thread, and outlive the queue.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) {}

  /// For work that is about to be enqueued on `stream`.
  Tensor allocate(DType dtype, const Shape& shape, Stream stream);
  /// All the queue's work so far is done once `event`, recorded on `stream`, is.
  void mark(Owned<Event> event, Stream stream);
  /// From now on, released blocks go back to the driver.
  void close();
  /// From now on, no block is used again or freed before `close`: a graph holds their addresses.
  void pin();

  /// See `cuda::hand_over`. Does nothing for a tensor that is not from a pool.
  static void hand_over(const Tensor& tensor, Stream consumer);

 private:
  struct Block {
    std::shared_ptr<void> memory;
    int64_t bytes = 0;
    /// The streams on which consumers may still be reading it.
    std::set<Stream> readers;
  };
  struct Lease;

  void take_back(Block block);

  std::shared_ptr<Memory> memory_;
  /// Never held in a call to the driver, which may wait for the card: dropping a tensor takes it.
  std::mutex mutex_;
  std::multimap<int64_t, Block> spare_;
  int64_t spare_bytes_ = 0;
  bool closed_ = false;
  std::optional<std::vector<std::shared_ptr<void>>> pinned_;
  Owned<Event> done_;
  Stream stream_ = nullptr;
};

}  // namespace conrod::cuda
