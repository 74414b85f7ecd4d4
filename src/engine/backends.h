// From what the user asked for to a backend.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/options.h"
#include "onnx/model.h"
#include "plan/backend.h"

namespace conrod::engine {

/// Each fails, listing what it accepts, if it is given anything else.
void check_precision(const std::string& precision);
void check_threads(int64_t threads);
/// Nothing for "auto".
std::optional<Device> parse_device(const std::string& name);

/// Notes it if the backend is not all that was asked for.
std::shared_ptr<plan::Backend> choose_backend(const onnx::Model& model,
                                              const std::string& precision,
                                              const Placement& placement, Cache::Entries answers);

}  // namespace conrod::engine
