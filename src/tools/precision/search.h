// Finding few nodes to keep in fp32, so that the rest can be narrow.
#pragma once

#include <optional>
#include <vector>

#include "tools/precision/trials.h"

namespace conrod::tools {

/// Choices in the precision that `start` has settled on, with the pins that bring them within the
/// tolerance, and their error. Nothing if no pins do.
///
/// `suspects` are the layers of an int8 engine, the noisiest first. Those of a 16-bit engine are
/// found by watching its kernels.
std::optional<engine::Choices> pin_until_within(Trials& trials, const engine::Choices& start,
                                                std::vector<engine::Pin> suspects);

}  // namespace conrod::tools
