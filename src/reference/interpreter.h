#pragma once

#include "reference/frame.h"

namespace conrod::reference {

/// Runs a graph node by node, releasing each value after its last use. It binds symbols, checks
/// requirements and follows control flow. An error names the source node.
///
/// A plan is run by a subclass, for which some nodes stand for compiled work on a device.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  Data run(const ir::Graph& graph, Data inputs, const ir::Binding& binding = {});
  /// Runs the graph of `frame`. With a frame and `outputs` that have served the same sizes before,
  /// the interpreter itself allocates nothing.
  void run(Frame& frame, const Data& inputs, Data& outputs);

 protected:
  /// By default, `evaluate`. `results` has a place for each, whose room can be used again.
  virtual void compute(const ir::Node& node, const Data& inputs, const ir::Binding& binding,
                       Data& results);
  /// By default, `reference::evaluate` on host copies of the inputs. Its errors get the node's
  /// origins, if it has any.
  virtual Data evaluate(const ir::Node& node, const Data& inputs, const ir::Binding& binding);
  /// By default, lowers the region each time. The inspected inputs are on the host already.
  virtual Data run_deferred(const ir::op::Deferred& op, Data inputs);
  /// Called on what the interpreter must read. Other values pass through untouched.
  virtual Datum to_host(const Datum& datum) { return datum; }

 private:
  /// Runs the nodes of a frame that has its inputs.
  void walk(Frame& frame, Data& outputs);
  void run_node(Frame& frame, Frame::Slot& slot);
  void run_loop(Frame& frame, Frame::Slot& slot);
  /// The tensor itself if it lies on the host, or else a copy in `room`.
  const Tensor& on_host(const Datum& datum, Datum& room);
  int64_t read_scalar(const ir::Node& node, const Datum& datum);

  /// During `compute`, the slot whose room `evaluate` may use, and the spares for its result.
  Frame::Slot* computing_ = nullptr;
  Spares* spares_ = nullptr;
};

}  // namespace conrod::reference
