// From pins, which are patterns, to the nodes that they name.
#pragma once

#include <map>
#include <string>

#include "engine/options.h"
#include "ir/graph.h"
#include "onnx/model.h"

namespace conrod::engine {

/// What a pin knows a node by: its name, or if it has none its operator and number, as in "Conv#3".
std::string label_of(const ir::Source& source);

/// Node `index` of a graph's `nodes`, as errors and origins speak of it.
ir::Source source_of(const std::vector<onnx::Node>& nodes, int index);

/// Fails unless an engine in `precision` can hold `pin`.
void check_pin(const Pin& pin, const std::string& precision);

/// By label, the precision of each node that is kept wider than the engine. A pin on a branch or a
/// loop holds for the nodes inside. Fails if a pattern matches nothing.
std::map<std::string, std::string> pinned_nodes(const onnx::Model& model, const Choices& choices);

}  // namespace conrod::engine
