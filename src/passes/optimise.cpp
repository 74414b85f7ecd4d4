#include "passes/optimise.h"

#include "passes/rewriter.h"

namespace conrod::passes {

void optimise(ir::Graph& graph) {
  change_subgraphs(graph, [](ir::Graph& subgraph) { optimise(subgraph); });
  rewrite_fully(graph, [](Rewriter&, Value) { return Value(); });
}

}  // namespace conrod::passes
