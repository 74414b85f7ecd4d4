// A model's graph, node by node.
#pragma once

#include "tools/check/survey.h"

namespace conrod::tools {

/// Its outline, and then a line for each node. Subgraphs are indented under theirs.
std::string as_text(const Survey& survey);
std::string as_json(const Survey& survey);

/// A constant's elements if they are few, such as "[1,-1]", and otherwise nothing.
std::string few_values(const Block& block, const std::string& name);
/// The attributes that are not subgraphs, each value as printable text.
std::map<std::string, std::string> attribute_texts(const onnx::Node& node);

}  // namespace conrod::tools
