#pragma once

#include <optional>

#include "tools/check/finding.h"
#include "tools/check/survey.h"
#include "tools/check/target.h"
#include "tools/outline.h"

namespace conrod::tools {

/// All that there is to say about a model before it is built.
struct Check {
  Outline outline;
  std::optional<Target> target;
  /// The gravest first, and otherwise in the model's order.
  Findings findings;

  bool passes() const;
  /// For example "2 errors, 1 warning".
  std::string verdict() const;
};

Check check(const Survey& survey, const std::optional<Target>& target);

std::string as_text(const Check& check);
std::string as_json(const Check& check);

/// What `target` is documented to refuse, and with `Kind::Warning` what it does differently.
Findings refusals(const Survey& survey, const Target& target);
inline Findings refusals(const onnx::Model& model, const Target& target) {
  return refusals(Survey(model), target);
}

/// What runs on the host, or makes it wait, in a model that builds.
Findings slow_spots(const Survey& survey);

/// With the types that lowering found, if the model builds.
Outline outline(const Survey& survey);

}  // namespace conrod::tools
