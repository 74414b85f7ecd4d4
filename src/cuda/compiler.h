#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/cache.h"
#include "cuda/gpu.h"

namespace conrod::cuda {

/// A kernel that is loaded on the card.
struct Function {
  Owned<Module> module;
  FunctionHandle handle = nullptr;
  /// What the cache is asked for its machine code.
  std::string question;
};

/// Turns a kernel's file and its generated "group.cuh" into a function. Thread-safe: different
/// kernels compile side by side, and each only once.
class Compiler {
 public:
  Compiler(const Gpu& gpu, Cache& cache) : gpu_(gpu), cache_(cache) {}

  /// `shared_bytes` is the dynamic shared memory that it will be launched with.
  std::shared_ptr<const Function> get(const std::string& file, const std::string& header,
                                      int shared_bytes);

  Cache& cache() const { return cache_; }

 private:
  struct Slot {
    std::mutex compiling;
    std::weak_ptr<const Function> function;
  };

  const Gpu& gpu_;
  Cache& cache_;
  std::mutex mutex_;
  std::map<std::string, Slot> slots_;
};

/// Changes whenever any kernel's source does.
std::string kernels_digest();

/// Fails, with the remedy, if NVRTC cannot be loaded.
void require_nvrtc(const Gpu& gpu);

}  // namespace conrod::cuda
