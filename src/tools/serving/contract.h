#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/signature.h"

namespace conrod::tools {

/// What a server or a job over a data set must know of an engine, found without loading it.
struct Contract {
  std::vector<engine::Port> inputs;
  std::vector<engine::Port> outputs;
  /// For each output, as `starts_with_row` says.
  std::vector<bool> starts_with_row;
  std::optional<std::string> batching_obstacle;
};

Contract read_contract(const std::string& engine_path);

}  // namespace conrod::tools
