#pragma once

#include <memory>

#include "base/function_ref.h"
#include "ir/custom.h"
#include "plan/backend.h"

namespace conrod::plan {

/// What a backend also offers if its device runs work on streams that others can use.
class Streams {
 public:
  /// The caller's recording of a stream as a graph. While this exists, its thread may do what a
  /// capture otherwise forbids, such as allocating.
  struct Capture {
    virtual ~Capture() = default;
    uint64_t id = 0;
  };

  /// Null for a device without streams.
  static const Streams* of(const Backend& backend) {
    return dynamic_cast<const Streams*>(&backend);
  }
  virtual ~Streams() = default;

  /// Null unless `stream` is being captured.
  virtual std::unique_ptr<Capture> join_capture(uintptr_t stream) const = 0;
  /// Gives an idle queue over to one capture. From then on it only enqueues device work, and keeps
  /// all its memory for as long as it lives.
  virtual void dedicate(Queue& queue) const = 0;

  /// Lets a plugin's kernel use a queue in the middle of a run.
  virtual void lend(Queue& queue, const ir::Origins& origins,
                    FunctionRef<void(ir::DeviceQueue&)> work) const = 0;
};

}  // namespace conrod::plan
