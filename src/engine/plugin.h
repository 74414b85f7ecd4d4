#pragma once

#include <string>

#include "engine/imported.h"

namespace conrod::engine {

/// Registers the operators of a shared library, for as long as the process lives.
void load_plugin(const std::string& path);

/// `import_model` for the model of the engine file `name`. It was built once, so an operator that
/// is unknown now is a plugin's, and the error says so.
Imported import_saved(onnx::Model model, const std::string& name);

}  // namespace conrod::engine
