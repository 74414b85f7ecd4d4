// Where two ways to compute a model part, when neither involves a kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/verify/as_written.h"

namespace conrod::tools {

struct Divergence {
  ir::Source node;
  double error = 0;
};

struct ModelComparison {
  /// For each node of the first model whose result has a namesake in the other.
  std::vector<Divergence> nodes;
  /// The node from which on an error beyond the tolerance leads, without a break, to an output.
  std::optional<Divergence> first_wrong;
};

/// Compares the tensors that have one name in both models. It keeps a small sketch of each in place
/// of its elements, so an error is an estimate, in the Euclidean norm, good to about a tenth.
/// Those of the outputs are exact.
ModelComparison compare_models(const AsWritten& model, const Data& inputs, const AsWritten& other,
                               const Data& other_inputs, double tolerance);

/// The first node after which `graph` gives other values once `rewrite` has changed it, found by
/// cutting the graph ever shorter.
std::optional<Divergence> find_wrong_rewrite(ir::Graph graph, const Data& inputs,
                                             FunctionRef<void(ir::Graph&)> rewrite,
                                             double tolerance);

}  // namespace conrod::tools
