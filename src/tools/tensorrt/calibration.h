// Calibrating int8 on the batches that a TensorRT calibrator gives by their addresses.
#pragma once

#include <functional>

#include "engine/imported.h"

namespace conrod::tools::tensorrt {

/// The address of each input of the next batch. None when there are no more.
using NextBatch = std::function<std::vector<uintptr_t>()>;

/// `method` is one of `calibration_named`'s. Each address holds `samples` tensors of its input's
/// shape in `shapes`, one after another. As in TensorRT, they are float32 unless they are indices
/// or masks.
engine::Ranges calibrated_ranges(const engine::Imported& imported, const engine::Shapes& shapes,
                                 int64_t samples, const NextBatch& next, const std::string& method);

}  // namespace conrod::tools::tensorrt
