// Rules of ONNX that mean nothing to a build, but for which other runtimes refuse a file.
#pragma once

#include "tools/check/finding.h"
#include "tools/check/survey.h"

namespace conrod::tools {

/// Whether no tensor of the type `found` can be what `declared` says.
bool is_misdeclared(const onnx::Type& declared, const ir::Type& found);

/// Warnings, also of nodes that never run.
Findings formalities(const Survey& survey);

}  // namespace conrod::tools
