#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace conrod::tools {

/// Why the GPU of a Jetson can never be used, if so. `compatible` is that property of the board's
/// device tree, which names the chip: the model's name would confuse the Nano with the Orin Nano.
std::optional<std::string> jetson_gpu_obstacle(std::string_view compatible);

}  // namespace conrod::tools
