// Results as text for people, and as JSON for programs. docs/command.md lists the JSON's fields.
#pragma once

#include <string>

#include "engine/engine.h"
#include "tools/bench.h"
#include "tools/outline.h"

namespace conrod::tools {

std::string as_text(const Outline& outline);

/// Its outline, its choices and its plan.
std::string as_text(const engine::Engine& engine);
std::string as_json(const engine::Engine& engine);

std::string as_text(const engine::Engine& engine, const Benchmark& benchmark);
std::string as_json(const engine::Engine& engine, const Benchmark& benchmark);

/// The names of the ONNX nodes that a step works for.
std::string source_names(const plan::StepReport& step);

/// Each output's name, type and first values.
std::string preview(const std::vector<engine::Port>& ports, const Data& outputs);

/// For example "'x' float32[1,3], 'y' int64[1]".
std::string list_types(const std::vector<engine::Port>& ports, const Data& data);
/// For example "float32[1,3]", "a sequence of 2" or "none".
std::string type_of(const Datum& datum);

}  // namespace conrod::tools
