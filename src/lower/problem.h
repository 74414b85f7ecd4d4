#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"
#include "onnx/model.h"

namespace conrod::lower {

/// A node whose subgraph or function holds another node.
struct Enclosure {
  const onnx::Node* node = nullptr;
  ir::Source source;
  /// Such as "then_branch". Empty for a function.
  std::string attribute;
};

struct Problem {
  enum class Kind : uint8_t {
    NoSuchOperator,
    Invalid,
    /// In a branch that only a run can rule out. The model builds, and fails if it goes there.
    FailsIfEntered,
  };

  Kind kind = Kind::Invalid;
  /// Null for a fault of a whole graph, such as a cycle. `source` and `inputs` are then empty.
  const onnx::Node* node = nullptr;
  ir::Source source;
  /// Outermost first.
  std::vector<Enclosure> path;
  /// The texts are ready to print, and `remedy` may have several lines.
  std::string cause;
  std::string inputs;
  std::string remedy;
};

}  // namespace conrod::lower
