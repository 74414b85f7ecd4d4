// Fitting bottleneck.cu: two pointwise layers with few channels between them.
#include "base/arithmetic.h"
#include "cuda/joint.h"

namespace conrod::cuda {
namespace {

constexpr int64_t kMostHidden = 4 * kRun;

Footprint footprint_of(const Pointwise& first, const Pointwise& second, int warps) {
  const int64_t depth_blocks = first.depth_blocks();
  const int64_t hidden_runs = ceil_div(first.columns(), kRun);
  const int64_t own_blocks = ceil_div(depth_blocks, warps);
  const int64_t split = std::min<int64_t>(depth_blocks, warps);
  const int64_t constants =
      hidden_runs * (depth_blocks + warps) * kBlockBytes + (hidden_runs + warps) * kShiftsBytes;
  const int64_t hidden_bytes = 2 * 16 * kRun * hidden_runs;
  const int64_t shared = constants + hidden_runs * split * kPartialBytes + hidden_bytes;
  const int64_t longest =
      150 + 24 * (own_blocks + 1) * hidden_runs + 20 * split +
      16 * (instructions_of(first.group.formula) + instructions_of(second.group.formula));
  return {.grid = {ir::divide_up(first.rows(), 16) * ceil_div(second.columns(), kRun * warps),
                   32 * warps, 1, static_cast<int>(shared)},
          .registers = 48 + 8 * own_blocks + 16 * hidden_runs,
          .issued = warps * longest,
          .longest = longest,
          .constant_bytes = constants,
          .moved_bytes = 2 * 16 * (first.depth() + kRun * warps)};
}

}  // namespace

Designs bottleneck_designs(const plan::Group& first, const plan::Group& second, Toolbox& toolbox) {
  const std::optional<Pointwise> squeeze = Pointwise::of(first, toolbox);
  if (!squeeze || squeeze->columns() > kMostHidden || !squeeze->loads_pieces()) return {};
  const std::optional<Pointwise> excite = Pointwise::of(second, toolbox);
  if (!excite || excite->element != squeeze->element || excite->indexing != squeeze->indexing)
    return {};
  Designs designs;
  for (const int warps : {kMostRunsInBlock / 2, kMostRunsInBlock}) {
    const Footprint footprint = footprint_of(*squeeze, *excite, warps);
    const auto make = [squeeze, excite, grid = footprint.grid, &toolbox] {
      JointBuilder joint(toolbox, "bottleneck.cu", squeeze->group, excite->group, excite->indexing,
                         8);
      joint.read_input();
      joint.hold("FIRST_", *squeeze);
      joint.hold("", *excite);
      joint.source().size("ROWS", excite->rows()).constant("DEPTH", squeeze->depth());
      joint.source().constant("HIDDEN", excite->depth()).constant("COLUMNS", excite->columns());
      return std::move(joint).finish(grid);
    };
    designs.push_back({fmt::format("bottleneck in {} warps", warps), footprint, make});
  }
  return designs;
}

}  // namespace conrod::cuda
