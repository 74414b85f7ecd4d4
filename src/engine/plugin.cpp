#include "engine/plugin.h"

#include "base/error.h"

namespace conrod::engine {

void load_plugin(const std::string& path) {
  fail("cannot load {}: plugins are not available", path);
}

}  // namespace conrod::engine
