// The error to allow where the user names none.
#pragma once

#include <string>

#include "engine/engine.h"
#include "tools/verify/as_written.h"

namespace conrod::tools {

/// What `precision` should meet, on a model that may be narrower than that itself.
double usual_tolerance(const std::string& precision, const AsWritten& model);
/// The same for the precision in which `engine` computes.
double usual_tolerance(const engine::Engine& engine, const AsWritten& model);

}  // namespace conrod::tools
