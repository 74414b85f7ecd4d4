// Where a recipe comes from: steps, and other tools' configuration files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/preprocess/recipe.h"

namespace conrod::tools {

/// Each of `settings` is steps or a file. Steps override the file, and later steps earlier ones.
Recipe read_recipe(const std::vector<std::string>& settings);

/// A preprocessor_config.json, or timm's config.json.
Recipe parse_hugging_face(std::string_view text);

/// An nvinfer or nvdspreprocess file, as keys or as YAML.
bool is_deepstream(std::string_view text);
Recipe parse_deepstream(std::string_view text);

}  // namespace conrod::tools
