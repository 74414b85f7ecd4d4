// Pairing two lists of detections, whatever their order.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/tensor.h"

namespace conrod::tools {

struct Pairing {
  /// The output that holds the boxes.
  size_t boxes = 0;
  /// Of the detections in the longer list, those with a partner of their class that they overlap
  /// by half or more.
  int64_t paired = 0;
  int64_t total = 0;
  /// For each output that describes the detections: the error among partners, or the weight of
  /// those without one if that is more. A detection weighs what its score exceeds the threshold by,
  /// since one at the threshold may come and go.
  std::map<size_t, double> errors;
};

/// Nothing unless the outputs are boxes [N, 4] or [B, N, 4] with scores and classes beside them, or
/// rows of six: a box, a score and a class. The model's least score may be among `thresholds`.
std::optional<Pairing> pair_detections(const Data& actual, const Data& expected,
                                       const std::vector<double>& thresholds);

}  // namespace conrod::tools
