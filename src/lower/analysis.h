#pragma once

#include "lower/facts.h"
#include "lower/lower.h"
#include "lower/problem.h"

namespace conrod::lower {

struct Analysis {
  /// Keeps alive the nodes and graphs that the rest points to.
  std::shared_ptr<const onnx::Model> model;
  /// Its graph still has its dead nodes, so that every `Fact::value` is in it. It has no outputs
  /// unless the model builds.
  Lowered lowered;
  Facts facts;
  std::vector<Problem> problems;
  /// The rules of ONNX that the model breaks harmlessly.
  std::vector<std::string> breaches;

  bool builds() const;
};

/// Lowers as `lower` does, but keeps what it finds, and goes on past a problem with every node that
/// does not depend on it. It neither fails nor gives notes.
Analysis analyse(std::shared_ptr<const onnx::Model> model);

/// Whether dimensions with this name are meant to be equal. Exporters have several ways to say
/// "unknown", and names that start with # are the graph's own.
bool is_real_name(const std::string& name);

}  // namespace conrod::lower
