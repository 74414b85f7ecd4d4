#pragma once

#include <memory>
#include <vector>

#include "ir/graph.h"
#include "onnx/model.h"

namespace conrod::lower {

struct Lowered {
  ir::Graph graph;
  /// What a caller must supply, in the order of the graph's inputs. Initializers are not among it.
  std::vector<onnx::ValueInfo> inputs;
};

/// The whole model as core operations, or an error that lists every node that cannot be had.
///
/// Each free dimension of an input is a bare symbol, which the first input that has it binds.
/// Work on large constants still waits: see `reference/fold_later.h`.
Lowered lower(std::shared_ptr<const onnx::Model> model);

/// The same for a model that was lowered before, so without its notes.
Lowered lower_again(std::shared_ptr<const onnx::Model> model);

}  // namespace conrod::lower
