#pragma once

#include "engine/engine.h"

namespace conrod::tools {

/// Writes a profile in the JSON trace format that Perfetto and Chromium open. Each step was timed
/// alone, so they are laid end to end.
void write_trace(const std::string& path, const engine::Engine& engine,
                 const std::vector<plan::StepReport>& profile);

/// Fails unless a trace can be written there without loss.
void check_trace_path(const std::string& path);

}  // namespace conrod::tools
