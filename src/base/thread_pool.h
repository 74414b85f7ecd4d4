#pragma once

#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace conrod {

/// Persistent threads that spin briefly between jobs and then sleep.
///
/// The caller works too. A caller that finds the pool busy (another thread's job, or its own,
/// nested) does the whole job alone, so any thread may use any pool at any time.
class ThreadPool {
 public:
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

 private:
  class Crew;
  int size_;
  std::unique_ptr<Crew> crew_;
};

}  // namespace conrod
