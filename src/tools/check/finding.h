#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace conrod::tools {

/// One thing that there is to say about a model.
struct Finding {
  enum class Kind : uint8_t {
    /// The model cannot run.
    Error,
    /// The target does not take it.
    Refused,
    /// It breaks a rule, but its meaning is clear.
    Warning,
    /// It runs, but costs time.
    Slow,
  };

  Kind kind;
  /// The node, after the If and Loop nodes around it. Empty for the model as a whole.
  std::vector<ir::Source> path;
  /// What is wrong. Further lines give the evidence.
  std::string message;
  std::string remedy;

  bool is_failure() const { return kind == Kind::Error || kind == Kind::Refused; }
};
using Findings = std::vector<Finding>;

/// "error", "refused", "warning" or "slow".
std::string to_string(Finding::Kind kind);

/// Findings that say the same of several nodes are told once, with a list of the nodes. The
/// list is cut short unless they are failures.
std::string as_text(const Findings& findings);

}  // namespace conrod::tools
