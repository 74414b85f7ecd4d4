#pragma once

#include <string>

#include "tools/samples.h"

namespace conrod::tools {

struct InputDifference {
  /// Within one grey level, for pictures.
  bool agrees;
  /// A verdict, and a line for each slip.
  std::string text;
  /// Ours with theirs put in, if the engine takes it. Otherwise empty.
  Data inputs;
};

/// How the tensor that another pipeline gives the model differs from ours. `argument` is FILE or
/// NAME=FILE. Where the input has preprocessing, theirs is held against what that makes of ours.
InputDifference explain_pipeline_input(const engine::Signature& signature, const Data& ours,
                                       const std::string& argument);
/// The same for the sample that theirs is most like, among the first of a video or a folder.
InputDifference explain_pipeline_input(const engine::Signature& signature, SampleStream ours,
                                       const std::string& argument);

}  // namespace conrod::tools
