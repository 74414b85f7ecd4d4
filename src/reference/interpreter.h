#pragma once

#include "ir/graph.h"

namespace conrod::reference {

/// Runs a graph node by node, releasing each value after its last use. It binds symbols, checks
/// requirements and follows control flow. An error names the source node.
///
/// A plan is run by a subclass, for which some nodes stand for compiled work on a device.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  Data run(const ir::Graph& graph, Data inputs, ir::Binding binding = {});

 protected:
  /// By default, `reference::evaluate` on host copies of the inputs. Its errors get the node's
  /// origins, if it has any.
  virtual Data evaluate(const ir::Node& node, const Data& inputs, const ir::Binding& binding);
  /// By default, lowers the region each time. The inspected inputs are on the host already.
  virtual Data run_deferred(const ir::op::Deferred& op, Data inputs);
  /// Called on whatever the interpreter must read. Other values pass through untouched.
  virtual Datum to_host(const Datum& datum) { return datum; }

 private:
  class Frame;

  Data run_node(const ir::Node& node, Data& inputs, ir::Binding& binding);
  Data run_loop(const ir::Node& node, Data inputs, const ir::Binding& binding);
  /// The elements of a tensor of integers or Bools, wherever it lies.
  Tensor read_integers(const Datum& datum);
  int64_t read_scalar(const ir::Node& node, const Datum& datum);
};

}  // namespace conrod::reference
