#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/function_ref.h"

namespace conrod {

/// Persistent threads that spin briefly between jobs and then sleep.
///
/// The caller works too. A caller that finds the pool busy (another thread's job, or its own,
/// nested) does the whole job alone, so any thread may use any pool at any time. Between its tasks,
/// the caller heeds `check_interrupt`. A forked child gets threads of its own.
class ThreadPool {
 public:
  /// A stretch of a job's indices.
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  /// One worker's source of indices: its own share in order, then what is left of the others.
  class Claims {
   public:
    Claims(std::span<Share> shares, int worker) : shares_(shares), worker_(worker) {}
    std::optional<int64_t> next();
    int worker() const { return worker_; }

   private:
    std::span<Share> shares_;
    int worker_;
    size_t emptied_ = 0;
  };

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// One thread for each usable core: for building, folding and the reference operations.
  static ThreadPool& shared();

  int size() const { return size_; }

  /// Calls `task(index, worker)` for each index below `count`, handing them out in order. No two
  /// calls that run at once within a job share a `worker`, which is below `size()`. The first
  /// exception ends the job and is thrown here.
  void for_each(int64_t count, FunctionRef<void(int64_t index, int worker)> task);

  /// Splits `count` items into ranges of at least `grain`.
  void for_ranges(int64_t count, int64_t grain, FunctionRef<void(int64_t begin, int64_t end)> task);

  /// Calls `work` at most once on each thread, to claim the indices below `count`. Jobs that are
  /// split alike keep their data in one core's cache. With `alone`, no other thread is woken.
  void share(int64_t count, bool alone, FunctionRef<void(Claims&)> work);

 private:
  class Crew;
  Crew& crew();

  int size_;
  std::atomic<Crew*> crew_;
};

}  // namespace conrod
