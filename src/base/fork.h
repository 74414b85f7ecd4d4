// What a forked child needs in order to go on with the parent's engines.
#pragma once

#include <mutex>

namespace conrod {

/// Rises in a forked child, where the parent's other threads do not exist.
int fork_depth();

/// A mutex that no child inherits locked, since `fork` waits for it. Hold it briefly, and never
/// while calling a listener or a plugin, which may be waiting for the thread that forks.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

}  // namespace conrod
