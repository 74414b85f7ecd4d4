#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnx/model.h"
#include "onnx/writer.h"
#include "tools/check/finding.h"

namespace conrod::tools {

/// How many nodes each operator has, in subgraphs too.
using Census = std::map<std::string, int64_t>;
Census census_of(const onnx::Graph& graph);
int64_t total(const Census& census);

/// A model that `simplify` or `edit` made, and what there is to say about it.
struct Rewritten {
  explicit Rewritten(onnx::Model original);

  /// It has no `files`.
  onnx::Model model;
  /// Where its weights go when it is written: by default, where the original had them.
  onnx::Weights weights;
  Census before;
  /// The largest relative error of any output, if it was compared with the original.
  std::optional<double> error;
  /// A line each.
  std::vector<std::string> remarks;
  /// What the target still refuses.
  Findings remaining;
  /// The seconds that rewriting took, without any comparison.
  double seconds = 0;
  /// The median seconds of a run, of the original and of the result.
  std::optional<std::pair<double, double>> latencies;
};

std::string as_text(const Rewritten& rewritten);

/// Relative to the model's folder.
std::vector<std::string> weight_files(const onnx::Model& model);

/// Fails unless a model can be written to `output` without harm to the one that was read from
/// `source`, or to its weights.
void check_destination(const std::string& output, const std::string& source,
                       const std::vector<std::string>& weight_files);

/// Gives a line that says what it wrote.
std::string write(const Rewritten& rewritten, const std::string& path);

}  // namespace conrod::tools
