#include "tools/doctor/jetson.h"

#include <fmt/core.h>

#include <array>

namespace conrod::tools {
namespace {

struct OldChip {
  std::string_view name;
  std::string_view boards;
  int architecture;
  int last_jetpack;
};

constexpr std::array<OldChip, 3> kOldChips = {{
    {"nvidia,tegra210", "Nano and TX1", 53, 4},
    {"nvidia,tegra186", "TX2", 62, 4},
    {"nvidia,tegra194", "Xavier", 72, 5},
}};

}  // namespace

std::optional<std::string> jetson_gpu_obstacle(std::string_view compatible) {
  for (const OldChip& chip : kOldChips) {
    if (compatible.find(chip.name) == std::string_view::npos) continue;
    return fmt::format(
        "no current CUDA can target the GPU of the Jetson {} (sm_{}), whose last JetPack is {}",
        chip.boards, chip.architecture, chip.last_jetpack);
  }
  return std::nullopt;
}

}  // namespace conrod::tools
