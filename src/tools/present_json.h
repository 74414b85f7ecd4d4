// The pieces of the JSON that the commands print, for the tools that put them together otherwise.
#pragma once

#include <nlohmann/json.hpp>

#include "tools/bench.h"
#include "tools/check/check.h"

namespace conrod::tools {

using Json = nlohmann::json;

/// In ASCII, with a last newline.
std::string dump(const Json& json, int indent = 2);

Json source_json(const ir::Source& source);
Json outline_json(const Outline& outline);
Json pins_json(const engine::Engine& engine);
Json check_json(const Check& check);
Json benchmark_json(const engine::Engine& engine, const Benchmark& benchmark);

}  // namespace conrod::tools
