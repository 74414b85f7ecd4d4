// The driver: lowers the nodes of one graph or function body, in order.
#pragma once

#include <memory_resource>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "lower/context.h"
#include "lower/expr.h"
#include "lower/facts.h"
#include "lower/random_streams.h"

namespace conrod::lower {

/// The model, or one call of a function.
struct Frame {
  int64_t opset = 0;
  /// The call's attributes, which those in the body may refer to.
  onnx::Attributes attributes;
  /// The outermost call, which is the node that the user knows.
  ir::Origins origins;
  int depth = 0;
  /// How many deferred regions it lies in.
  int deferrals = 0;
  /// Shared by all the frames of a model.
  std::shared_ptr<RandomStreams> streams = std::make_shared<RandomStreams>();

  /// Null if it refers to an attribute that the call left out.
  const onnx::Attribute* resolve(const onnx::Attribute& attribute) const;
};

/// The nodes of a scope that can be lowered only when the model runs.
struct Remainder {
  Steps steps;
  std::unordered_set<std::string> outputs;
  /// The values whose elements those nodes must know.
  std::unordered_set<std::string> inspected;
};

/// Gives the model's names their values.
class Scope {
 public:
  /// With `facts`, it keeps there what it finds, and records errors in `context` and goes on.
  Scope(Context& context, ir::Builder& builder, std::shared_ptr<const Frame> frame,
        Facts* facts = nullptr);

  Context& context() const { return context_; }
  ir::Builder& builder() const { return builder_; }
  const Frame& frame() const { return *frame_; }

  /// A null value stands for an input that a function's caller left out.
  void bind(const std::string& name, Expr value) { values_[kept(name)] = value; }
  /// Fails if nothing has that name.
  Expr lookup(const std::string& name) const;
  Exprs lookup(const std::vector<std::string>& names) const;

  /// Lowers `steps` and gives the values named `results`. Nodes that must wait for a run, and all
  /// that depend on them, become one deferred region.
  Exprs run(const Steps& steps, const std::vector<std::string>& results);
  /// The same for a graph whose inputs and captures are bound.
  Exprs run(const onnx::Graph& graph);

  /// Lowers a subgraph of one of this scope's nodes through `builder`. `captured` has a value for
  /// each of the context's `captures(graph)`.
  Exprs run_subgraph(ir::Builder& builder, const onnx::Graph& graph, const Exprs& inputs,
                     const Exprs& captured) const;

 private:
  /// A copy that lasts as long as the scope.
  std::string_view kept(const std::string& name);
  void visit(const Step& step);
  void lower(const Step& step);
  Exprs outputs_of(const Step& step);
  Exprs call_function(const Step& step, const onnx::Function& function, const Exprs& inputs) const;
  void set_aside(const Step& step, std::unordered_set<std::string>& outputs);
  std::string describe_inputs(const onnx::Node& node) const;
  /// Throws `error` as that of its node, unless it can be recorded for later.
  void blame(const Step& step, const Error& error);
  /// A scope for a subgraph of the current step or, with no `graph`, for its function's body.
  Scope nested(ir::Builder& builder, std::shared_ptr<const Frame> frame,
               const onnx::Graph* graph) const;
  void keep_facts();

  Context& context_;
  ir::Builder& builder_;
  std::shared_ptr<const Frame> frame_;
  /// Entries on the heap would leave a hole between any two nodes, and scatter what is made later.
  std::unique_ptr<std::pmr::memory_resource> memory_ =
      std::make_unique<std::pmr::monotonic_buffer_resource>();
  std::pmr::unordered_map<std::string_view, Expr> values_{memory_.get()};
  Remainder remainder_;
  /// The outputs of unsupported nodes, and of all that depend on them.
  std::unordered_set<std::string> lost_;
  const Step* current_ = nullptr;
  Facts* facts_;
  /// Whether it adds to the model's own graph, and not to that of a branch or a loop.
  bool is_outermost_ = true;
  bool may_be_skipped_ = false;
};

}  // namespace conrod::lower
