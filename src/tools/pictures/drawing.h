#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"
#include "tools/pictures/detections.h"

namespace conrod::tools {

struct Mark {
  Detection detection;
  std::string name;
};

/// A copy of `picture` with each mark's box and caption, in its class's colour.
Tensor with_marks(const Tensor& picture, const std::vector<Mark>& best_first);

}  // namespace conrod::tools
