// Finding the few layers that cause most of an int8 engine's error.
#pragma once

#include <vector>

#include "tools/precision/calibrate.h"

namespace conrod::tools {

/// Pins for the layers whose share of the outputs' error is far beyond their share of the work, the
/// worst first. None if the error is small anyway. They are found on the CPU, by quantising ever
/// smaller stretches of layers alone, so they are the same for every device.
std::vector<engine::Pin> over_sensitive_layers(const AsWritten& model, const engine::Choices& int8,
                                               const Calibrated& calibrated);

}  // namespace conrod::tools
