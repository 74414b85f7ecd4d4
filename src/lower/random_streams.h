#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "onnx/model.h"

namespace conrod::lower {

/// How far each of a model's random nodes has drawn. A node is lowered again for each unrolled trip
/// and each new shape, and must go on with its stream, not start it anew.
class RandomStreams {
 public:
  using Position = std::shared_ptr<std::atomic<uint64_t>>;

  Position position_of(const onnx::Node& node) {
    const std::scoped_lock lock(mutex_);
    Position& position = positions_[&node];
    if (!position) position = std::make_shared<std::atomic<uint64_t>>(0);
    return position;
  }

 private:
  std::mutex mutex_;
  std::map<const onnx::Node*, Position> positions_;
};

}  // namespace conrod::lower
