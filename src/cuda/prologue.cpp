// Tiling prologue.cu: elementwise work and the pointwise layer after it.
#include <algorithm>

#include "base/arithmetic.h"
#include "cuda/joint.h"

namespace conrod::cuda {
namespace {

struct PrologueTiling {
  int64_t runs;
  int warps;
  int split;

  int teams() const { return warps / split; }
};

class Prologue {
 public:
  Prologue(plan::Group formula, Pointwise layer)
      : formula_(std::move(formula)), layer_(std::move(layer)) {}

  Footprint footprint(const PrologueTiling& t) const {
    const int64_t constants = t.runs * (layer_.depth_blocks() * kBlockBytes + kShiftsBytes);
    const int64_t shared = constants + (t.split > 1 ? t.warps * t.runs * kPartialBytes : 0);
    const int64_t own_runs = ceil_div(t.runs, t.split);
    const int64_t longest =
        80 + own_blocks(t) * (16 * instructions_of(formula_.formula) + 20 + 20 * t.runs) +
        own_runs *
            (16 * instructions_of(layer_.group.formula) + 30 + (t.split > 1 ? 20 * t.split : 0));
    int64_t row_bytes = 2 * kRun * t.runs;
    for (const plan::Operand& input : formula_.inputs) {
      // What neighbouring rows share comes from the nearest cache.
      if (input.strides[layer_.indexing[0].back()] != 0)
        row_bytes += size_of(input.dtype) * layer_.depth();
    }
    return {.grid = {ir::divide_up(layer_.rows(), 16 * t.teams()) *
                         ceil_div(layer_.columns(), kRun * t.runs),
                     32 * t.warps, 1, static_cast<int>(shared)},
            .registers = 40 + 16 * t.runs + ahead(t) * registers_for_block(),
            .issued = t.warps * longest,
            .longest = longest,
            .constant_bytes = constants,
            .moved_bytes = 16 * t.teams() * row_bytes,
            .waits = ceil_div(own_blocks(t), ahead(t))};
  }

  std::unique_ptr<plan::Kernel> make(Toolbox& toolbox, const PrologueTiling& t) const {
    JointBuilder joint(toolbox, "prologue.cu", formula_, layer_.group, layer_.indexing, 8);
    joint.hold("", layer_);
    Source& source = joint.source();
    source.size("ROWS", layer_.rows()).constant("DEPTH", layer_.depth());
    source.constant("COLUMNS", layer_.columns()).constant("RUNS", t.runs);
    source.constant("SPLIT", t.split).constant("AHEAD", ahead(t));
    return std::move(joint).finish(footprint(t).grid);
  }

 private:
  int64_t own_blocks(const PrologueTiling& t) const {
    return ceil_div(layer_.depth_blocks(), t.split);
  }

  /// What a thread loads for 32 channels.
  int64_t registers_for_block() const {
    int64_t registers = 1;
    for (const plan::Operand& input : formula_.inputs) registers += 4 * size_of(input.dtype);
    return registers;
  }

  int64_t ahead(const PrologueTiling& t) const {
    constexpr int64_t kSpareRegisters = 88;
    const int64_t most = std::clamp<int64_t>(kSpareRegisters / registers_for_block(), 1, 6);
    return ceil_div(own_blocks(t), ceil_div(own_blocks(t), most));
  }

  plan::Group formula_;
  Pointwise layer_;
};

}  // namespace

Designs prologue_designs(const plan::Group& first, const plan::Group& second, Toolbox& toolbox) {
  const bool only_copies = first.formula.steps.size() == 1;
  if (first.anchor || only_copies) return {};
  const std::optional<Pointwise> layer = Pointwise::of(second, toolbox);
  if (!layer || layer->depth() % 8 != 0) return {};
  const auto is_quick = [&](const plan::Operand& input) {
    return input.strides[layer->indexing[1][0]] == 0 || is_vectorised(input, layer->indexing, 8);
  };
  if (!std::ranges::all_of(first.inputs, is_quick)) return {};

  const auto prologue = std::make_shared<const Prologue>(first, *layer);
  Designs designs;
  for (int64_t runs = 1; runs <= std::min<int64_t>(4, ceil_div(layer->columns(), kRun)); ++runs) {
    for (const int warps : {4, 8}) {
      for (int split = 1; split <= std::min<int64_t>(warps, layer->depth_blocks()); split *= 2) {
        const PrologueTiling t{runs, warps, split};
        designs.push_back(
            {fmt::format("prologue {}x{} in {} warps", 16 * t.teams(), kRun * runs, warps),
             prologue->footprint(t),
             [prologue, t, &toolbox] { return prologue->make(toolbox, t); }});
      }
    }
  }
  return designs;
}

}  // namespace conrod::cuda
