// Tiling expand.cu: a pointwise convolution and the depthwise one after it.
#include <algorithm>
#include <numeric>
#include <set>

#include "base/arithmetic.h"
#include "cuda/formula.h"
#include "cuda/joint.h"
#include "cuda/tactics.h"
#include "cuda/volume.h"

namespace conrod::cuda {
namespace {

/// A value for H and one for W.
using Plane = std::array<int64_t, 2>;
int64_t area(const Plane& plane) { return plane[0] * plane[1]; }

struct ExpansionTiling {
  Plane tile;
  int64_t runs;
  int warps;
  /// The outputs and the channels of one thread.
  Plane strip;
  int width;
};

/// Both groups as volumes.
class Expansion {
 public:
  Expansion(Pointwise first, plan::Group second)
      : first_(std::move(first)),
        second_(std::move(second)),
        window_(second_.anchored<ir::op::Conv>()->window),
        biases_(take_bias(second_, {1})),
        first_work_(instructions_of(first_.group.formula)),
        second_work_(instructions_of(second_.formula)) {}

  /// Sizes for a tile along an axis: powers of two, or less if as many tiles still cover it.
  std::set<int64_t> tile_sizes(int axis) const {
    const ir::Dim& out = second_.output().shape[3 + axis];
    std::set<int64_t> sizes;
    for (const int64_t size : {2 << axis, 4 << axis, 8 << axis, 16 << axis}) {
      const int64_t even =
          out.is_constant() ? ceil_div(out.value(), ceil_div(out.value(), size)) : size;
      // No strip divides a large prime.
      const bool has_strips = even <= kLongestStrip || even % 2 == 0 || even % 3 == 0;
      sizes.insert(has_strips ? even : even + 1);
    }
    return sizes;
  }

  /// `tiling` with the strip that takes the fewest instructions.
  ExpansionTiling with_best_strip(ExpansionTiling tiling) const {
    const auto cost = [&](const ExpansionTiling& t) {
      return strip_instructions(t) * (sliding_warps(t) + round_up(sliding_warps(t), t.warps));
    };
    ExpansionTiling best = tiling;
    for (const int64_t high : {1, 2}) {
      for (int64_t wide = 1; wide <= kLongestStrip; ++wide) {
        tiling.strip = {high, wide};
        if (tiling.tile[0] % high == 0 && tiling.tile[1] % wide == 0 &&
            high * wide * tiling.width <= 32 && cost(tiling) < cost(best)) {
          best = tiling;
        }
      }
    }
    return best;
  }

  int64_t taps() const { return element_count(window_.size); }

  Footprint footprint(const ExpansionTiling& t) const {
    const ir::Dims& shape = second_.output().shape;
    const ir::Dim blocks = shape[0] * ir::divide_up(shape[3], t.tile[0]) *
                           ir::divide_up(shape[4], t.tile[1]) *
                           ceil_div(first_.columns(), kRun * t.runs);
    const int64_t constants =
        t.runs * (first_.depth_blocks() * kBlockBytes + kShiftsBytes + (taps() + 1) * 4 * kRun);
    const int64_t for_slab = 40 + 4 * first_.depth_blocks() +
                             t.runs * (16 * first_.depth_blocks() + 16 * first_work_ + 16);
    const int64_t turns = ceil_div(slabs(t), t.warps * ahead(t));
    const int64_t setup = 80 + taps();
    return {
        .grid = {blocks, 32 * t.warps, 1, static_cast<int>(constants + t.runs * run_bytes(t))},
        .registers = 32 + std::max(ahead(t) * (8 * first_.depth_blocks() + 20),
                                   t.width * (taps() + 2 * area(t.strip))),
        .issued = slabs(t) * for_slab + sliding_warps(t) * strip_instructions(t) + t.warps * setup,
        .longest = turns * ahead(t) * for_slab +
                   ceil_div(sliding_warps(t), t.warps) * strip_instructions(t),
        .constant_bytes = constants,
        .moved_bytes = 2 * (area(reach(t)) * first_.depth() + area(t.tile) * kRun * t.runs),
        .waits = turns};
  }

  std::unique_ptr<plan::Kernel> make(Toolbox& toolbox, const ExpansionTiling& t) const {
    const auto as_volume = [](const Plane& plane) { return ir::Dims{1, plane[0], plane[1]}; };
    const ir::Dims& shape = second_.output().shape;
    JointBuilder joint(toolbox, "expand.cu", first_.group, second_, by_pixel(), t.width);
    joint.read_input();
    joint.hold("", first_);
    joint.hold_depthwise(second_.inputs[1], biases_, first_.element);
    Source& source = joint.source();
    define_window(source, window_, spatial(shape));
    source.sizes("IN", spatial(second_.inputs[0].shape));
    source.constant("DEPTH", first_.depth()).constant("CHANNELS", first_.columns());
    source.sizes("TILE", as_volume(t.tile)).sizes("STRIP", as_volume(t.strip));
    source.sizes("REACH", as_volume(reach(t))).constant("RUNS", t.runs).constant("AHEAD", ahead(t));
    source.constant("LINE_BYTES", line_bytes(t)).constant("RUN_BYTES", run_bytes(t));
    return std::move(joint).finish(footprint(t).grid);
  }

 private:
  static constexpr int64_t kLongestStrip = 8;
  static constexpr int64_t kPixelBytes = 2 * kRun;
  /// One row of the banks of shared memory.
  static constexpr int64_t kBankBytes = 128;

  /// The inputs that `outputs` read.
  Plane patch(const Plane& outputs) const {
    return {(outputs[0] - 1) * window_.stride[1] + window_.span(1),
            (outputs[1] - 1) * window_.stride[2] + window_.span(2)};
  }
  Plane reach(const ExpansionTiling& t) const {
    Plane inside = patch(t.tile);
    for (const int axis : {0, 1}) {
      const ir::Dim& in = second_.inputs[0].shape[3 + axis];
      if (in.is_constant()) inside[axis] = std::min(inside[axis], in.value());
    }
    return inside;
  }

  /// Strips that lie one above the other start in different halves of the banks.
  int64_t line_bytes(const ExpansionTiling& t) const {
    const int64_t lines = t.strip[0] * window_.stride[1];
    return round_up(patch(t.tile)[1] * kPixelBytes, kBankBytes) +
           kPixelBytes / std::gcd(lines, int64_t{4});
  }
  /// So do the runs of one pixel.
  int64_t run_bytes(const ExpansionTiling& t) const {
    return round_up(patch(t.tile)[0] * line_bytes(t), kBankBytes) + kPixelBytes;
  }

  int64_t slabs(const ExpansionTiling& t) const { return ceil_div(area(reach(t)), 16); }
  int64_t ahead(const ExpansionTiling& t) const {
    const int64_t own = ceil_div(slabs(t), t.warps);
    return ceil_div(own, ceil_div(own, std::clamp<int64_t>(6 / first_.depth_blocks(), 1, 3)));
  }

  int64_t sliding_warps(const ExpansionTiling& t) const {
    return ceil_div(area(t.tile) / area(t.strip) * t.runs, t.width);
  }
  int64_t strip_instructions(const ExpansionTiling& t) const {
    const int64_t loads = std::min(area(patch(t.strip)), area(t.strip) * taps());
    return 20 + loads * (1 + t.width) + area(t.strip) * (t.width * (taps() + second_work_ + 1) + 4);
  }

  Pointwise first_;
  plan::Group second_;
  ir::Window window_;
  std::optional<Tensor> biases_;
  int64_t first_work_;
  int64_t second_work_;
};

/// Whether it is a depthwise convolution over one or two axes, whose window fits in registers.
bool is_slidable(const plan::Group& group) {
  constexpr int64_t kMostTaps = 49;
  constexpr int64_t kFarthest = 32;
  const auto* conv = group.anchored<ir::op::Conv>();
  if (conv == nullptr || !is_depthwise(*conv, group.inputs[1].shape)) return false;
  const ir::Window& window = conv->window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.span(axis) > kFarthest || window.stride[axis] > window.size[axis]) return false;
  }
  return window.rank() <= 2 && element_count(window.size) <= kMostTaps &&
         group.inputs[1].constant && is_float(group.output().dtype);
}

}  // namespace

Designs expansion_designs(const plan::Group& first, const plan::Group& second, Toolbox& toolbox) {
  constexpr int64_t kDeepest = 384;
  if (first.anchored<ir::op::Conv>() == nullptr || !is_slidable(second)) return {};
  const std::optional<Pointwise> layer = Pointwise::of(as_volume(first), toolbox);
  if (!layer || !layer->loads_pieces() || layer->depth() > kDeepest || layer->columns() % 8 != 0 ||
      first.output().dtype != layer->element ||
      toolbox.stored(second.inputs[1].dtype) != layer->element) {
    return {};
  }
  const auto expansion = std::make_shared<const Expansion>(*layer, as_volume(second));
  Designs designs;
  const auto offer = [&](const ExpansionTiling& t) {
    designs.push_back({fmt::format("expand {}x{} in strips {}x{}, {} warps", join(t.tile, "x"),
                                   kRun * t.runs, join(t.strip, "x"), t.width, t.warps),
                       expansion->footprint(t),
                       [expansion, t, &toolbox] { return expansion->make(toolbox, t); }});
  };
  for (const int64_t high : expansion->tile_sizes(0)) {
    for (const int64_t wide : expansion->tile_sizes(1)) {
      for (const auto& [runs, warps] : {std::pair(1, 4), {1, 8}, {2, 4}, {2, 8}}) {
        offer(expansion->with_best_strip({{high, wide}, runs, warps, {1, 1}, 2}));
        if (expansion->taps() <= 9)
          offer(expansion->with_best_strip({{high, wide}, runs, warps, {1, 1}, 4}));
      }
    }
  }
  return designs;
}

}  // namespace conrod::cuda
