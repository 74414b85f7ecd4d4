// Reading the outputs of the common detectors.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "engine/signature.h"
#include "tools/pictures/labels.h"
#include "tools/preprocess/recipe.h"

namespace conrod::tools {

struct Detection {
  /// Left, top, right and bottom, in pixels.
  std::array<float, 4> box;
  float score;
  int64_t label;
};

enum class BoxOrder : uint8_t { Xyxy, Yxyx, Cxcywh };
/// Fails, listing the names, if there is none such.
BoxOrder box_order_named(std::string_view name);

struct DetectionOptions {
  double threshold = 0.25;
  /// By default, what is usual for the kind of detector.
  std::optional<BoxOrder> order;
};

struct Detections {
  /// The best first.
  std::vector<Detection> found;
  /// The class that the first name of a plain list of labels stands for.
  int64_t first_class = 0;
  /// How the outputs were understood, for the user to check.
  std::string reading;
};

/// Those of the first picture of the batch, in the pixels of the model's input, whose size is
/// `input`. Nothing if the outputs are not a detector's.
std::optional<Detections> read_detections(const std::vector<engine::Port>& ports,
                                          const Data& outputs, const Size& input,
                                          const Labels& labels, const DetectionOptions& options);

}  // namespace conrod::tools
