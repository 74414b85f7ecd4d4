// What the lowering of one model shares: its functions, and what there is to tell the user.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "ir/graph.h"
#include "lower/problem.h"
#include "onnx/model.h"

namespace conrod::lower {

/// A node and where the user can find it.
struct Step {
  const onnx::Node* node;
  std::shared_ptr<const ir::Source> source;
};
using Steps = std::vector<Step>;

/// An error that already names its node.
class NodeError : public Error {
 public:
  using Error::Error;
};

/// Unwinds from a graph that holds a node with no lowering, which the `Context` has recorded.
struct Unsupported {};

class Context {
 public:
  explicit Context(std::shared_ptr<const onnx::Model> model);

  const std::shared_ptr<const onnx::Model>& model() const { return model_; }
  /// The model's own definition of the node's operator, or null.
  const onnx::Function* function_of(const onnx::Node& node) const;

  /// The nodes that `results` need, in an order in which they can run.
  const Steps& schedule(const std::vector<onnx::Node>& nodes,
                        const std::vector<std::string>& results);
  /// The values that `graph` takes from the graphs around it.
  const std::vector<std::string>& captures(const onnx::Graph& graph);
  /// The node's inputs, and what its subgraphs capture.
  std::vector<std::string> reads(const onnx::Node& node);

  /// Records a node that has no lowering. `inputs` describes what it is given.
  void refuse(const Step& step, const std::string& inputs);
  /// Records such nodes in and under a step that will not be lowered now.
  void survey(const Step& step, const std::string& inputs);
  bool has_refusals() const { return has_refusals_; }
  /// Fails, listing them all.
  [[noreturn]] void report_refusals() const;

  /// Records an error, once for each node. `step` is null for that of a whole graph.
  void record(Problem::Kind kind, const Step* step, std::string_view message,
              const std::string& inputs);
  const std::vector<Problem>& problems() const { return problems_; }

  /// Marks what is lowered while it exists as lying inside a step.
  class Inside {
   public:
    Inside(Context& context, const Step& step, const onnx::Graph* subgraph);
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside() { context_.path_.pop_back(); }

   private:
    Context& context_;
  };

  const std::set<std::string>& breaches() const { return breaches_; }
  void tolerate(const std::string& breach) { breaches_.insert(breach); }
  /// Says in one note which rules the model breaks, if any.
  void report_breaches() const;

  /// The message of a `Defect`, kept because a branch may swallow the error.
  std::string defect;
  /// Paces the checks for an interrupt.
  int64_t nodes_lowered = 0;

 private:
  void survey_all(const std::vector<onnx::Node>& nodes, const std::vector<std::string>& results);

  std::shared_ptr<const onnx::Model> model_;
  std::map<std::string, const onnx::Function*> functions_;
  std::map<const void*, Steps> schedules_;
  std::map<const onnx::Graph*, std::vector<std::string>> captures_;
  std::set<const void*> surveyed_;
  std::vector<Enclosure> path_;
  std::vector<Problem> problems_;
  std::map<const onnx::Node*, size_t> problem_numbers_;
  bool has_refusals_ = false;
  std::set<std::string> breaches_;
};

std::vector<std::string> names_of(const std::vector<onnx::ValueInfo>& values);

}  // namespace conrod::lower
