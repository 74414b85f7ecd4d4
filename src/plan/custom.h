// Where a plugin's kernel runs.
#pragma once

#include <optional>
#include <vector>

#include "plan/streams.h"

namespace conrod::plan {

/// A plugin's kernel that the host enqueues between two stretches of device work, without waiting.
struct DeviceCall {
  ir::DeviceFunction function;
  const Streams* streams;
  /// For each input that is a constant, its copy on the device.
  std::vector<std::optional<Tensor>> constants;
  ir::Origins origins;

  Data run(const Data& inputs, Queue& queue) const;
  /// It stands in a Host operation, but only a plan's runner can call it.
  Data operator()(const Data& inputs, const ir::Binding& binding) const;
};

/// If `node` is a plugin's, chooses its kernel for `backend`. Fails if it has none that will do.
void place_custom(ir::Node& node, Backend& backend);

/// Null unless `place_custom` put the node on the device.
const DeviceCall* device_call(const ir::Node& node);

}  // namespace conrod::plan
