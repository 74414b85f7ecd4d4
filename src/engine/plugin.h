#pragma once

#include <string>

namespace conrod::engine {

/// Registers the operators of a shared library, for as long as the process lives.
void load_plugin(const std::string& path);

}  // namespace conrod::engine
