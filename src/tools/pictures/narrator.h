#pragma once

#include <string>
#include <vector>

#include "tools/pictures/drawing.h"
#include "tools/samples.h"

namespace conrod::tools {

/// What a model saw in a sample.
struct Account {
  std::string text;
  /// A detector's, in the pixels of the sample's picture.
  std::vector<Mark> marks;
};

/// Tells a classifier's or a detector's outputs in the names of its classes.
class Narrator {
 public:
  /// With `needs_detections`, a classifier will not do.
  Narrator(Labels labels, DetectionOptions options, bool needs_detections)
      : labels_(std::move(labels)), options_(options), needs_detections_(needs_detections) {}

  /// Fails if the outputs are of neither kind. The first call notes how they are read.
  Account tell(const engine::Signature& signature, const Sample& sample, const Data& outputs);

 private:
  void fit_numbering(const engine::Signature& signature, const Data& outputs);
  std::string top_classes(const Tensor& scores, int64_t copies) const;
  std::string name_of(int64_t label, int64_t first_class) const;

  Labels labels_;
  DetectionOptions options_;
  bool needs_detections_;
  bool has_noted_ = false;
};

}  // namespace conrod::tools
