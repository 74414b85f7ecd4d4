// Running a model with no rewrites, by the reference operations.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "lower/analysis.h"

namespace conrod::tools {

class AsWritten {
 public:
  using Visit = FunctionRef<void(const std::string& name, const Tensor& value)>;

  explicit AsWritten(lower::Analysis analysis);
  explicit AsWritten(onnx::Model model);

  Data run(const Data& inputs) const;
  /// Also shows each tensor of the main graph as it is made, but for constants and the results of
  /// control flow.
  Data run(const Data& inputs, Visit visit) const;

  const onnx::Model& model() const { return *analysis_.model; }
  const lower::Analysis& analysis() const { return analysis_; }
  const ir::Graph& graph() const { return analysis_.lowered.graph; }

 private:
  /// The graph has lost its dead nodes, so a fact's `value` may no longer be followed.
  lower::Analysis analysis_;
  std::multimap<const ir::Node*, std::pair<int, std::string>> names_;
};

}  // namespace conrod::tools
