#include "base/fork.h"

#include <pthread.h>

#include <atomic>

namespace conrod {
namespace {

std::atomic<int> depth = 0;
/// Read by whoever holds a `ForkSafeMutex`, and written by `fork`.
pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

void in_child() {
  ++depth;
  pthread_rwlock_init(&gate, nullptr);  // its owner had another thread number
}

[[maybe_unused]] const int registered = pthread_atfork(
    [] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); }, in_child);

}  // namespace

int fork_depth() { return depth.load(std::memory_order_relaxed); }

void ForkSafeMutex::lock() {
  pthread_rwlock_rdlock(&gate);
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  pthread_rwlock_unlock(&gate);
}

}  // namespace conrod
