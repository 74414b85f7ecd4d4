#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/fork.h"
#include "base/function_ref.h"
#include "base/tensor.h"

namespace conrod::plan {

/// The packed weights of all of an engine's plans, shared by content and layout. Thread-safe.
///
/// An entry lives as long as some kernel holds it, so a tactic that loses leaves nothing behind.
class WeightStore {
 public:
  /// What `pack` gives, called only if no kernel holds `source` in this `layout`. The layout must
  /// name everything, besides the elements of `source`, that the result depends on.
  Tensor get(const Tensor& source, const std::string& layout, FunctionRef<Tensor()> pack);

  int64_t byte_size() const;

 private:
  struct Slot {
    std::mutex packing;
    std::weak_ptr<const Tensor> packed;
  };
  mutable ForkSafeMutex mutex_;
  std::map<std::string, Slot> slots_;
};

}  // namespace conrod::plan
