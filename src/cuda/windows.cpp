// Windows that slide without tensor cores: pooling, depthwise convolution and the plain
// convolution.
#include <algorithm>

#include "cuda/chain.h"
#include "cuda/generated.h"
#include "cuda/tactics.h"
#include "cuda/volume.h"

namespace conrod::cuda {
namespace {

namespace op = ir::op;
using plan::Operand;

const ir::Window& window_of(const plan::Group& group) {
  const auto* conv = group.anchored<op::Conv>();
  return conv != nullptr ? conv->window : group.anchored<op::Pool>()->window;
}

void define_geometry(Source& source, const plan::Group& group) {
  const ir::Dims& shape = group.output().shape;
  define_window(source, window_of(group), spatial(shape));
  source.sizes("IN", spatial(group.inputs[0].shape))
      .size("IMAGES", shape[0])
      .size("CHANNELS", shape[1]);
}

struct WindowTiling {
  Shape tile;
  int width;

  ir::Dim threads(const ir::Dims& shape) const {
    ir::Dim count = shape[0] * shape[1] / width;
    for (int axis = 0; axis < kVolumeAxes; ++axis)
      count = count * ir::divide_up(shape[2 + axis], tile[axis]);
    return count;
  }
};

std::unique_ptr<plan::Kernel> make_window(const Request& request, const WindowTiling& tiling) {
  constexpr int kDepthwise = 3;
  plan::Group group = as_volume(request.group);
  const auto* pool = group.anchored<op::Pool>();
  Chain chain(request.toolbox, group);
  if (pool == nullptr) {
    chain.inputs[1] =
        chain.copy(chain.inputs[1], request.toolbox.stored(group.inputs[1].dtype), {1, 2, 3, 4, 0});
    group = chain.rewired(group);
  }
  Source source("window.cu", group, by_pixel(), tiling.width);
  source.input("X", 0, group.inputs[0], by_pixel(), tiling.width);
  if (pool == nullptr) {
    source.input("Weights", 1, group.inputs[1], {{2, 3, 4}, {0}}, tiling.width);
  } else {
    source.input("Weights", 0, group.inputs[0], {{}, {1}}, tiling.width);  // never read
  }
  define_geometry(source, group);
  source.sizes("AFTER", window_of(group).pad_after).sizes("TILE", ir::to_dims(tiling.tile));
  source.constant("KIND", pool != nullptr ? static_cast<int>(pool->kind) : kDepthwise);
  chain.add(generate(request.toolbox, source, Grid::covering(tiling.threads(group.output().shape))),
            chain.inputs, {chain.output});
  return std::move(chain).seal();
}

/// Tiles save loads where windows overlap, as long as enough threads are left to fill the card.
std::vector<WindowTiling> tilings(const Request& request) {
  constexpr int64_t kLargestPatch = 160;
  const plan::Group group = as_volume(request.group);
  const ir::Window& window = window_of(group);
  const ir::Dims& shape = group.output().shape;
  const int widest = width_for(group.inputs[0].dtype, shape[1]);
  const int64_t fewest = int64_t{256} * request.toolbox.gpu.multiprocessors;
  const bool weighted = group.anchored<op::Conv>() != nullptr;
  const std::vector<WindowTiling> offers =
      window.size[0] > 1 && !weighted
          ? std::vector<WindowTiling>{{{2, 2, 2}, widest},
                                      {{2, 2, 4}, widest},
                                      {{4, 1, 2}, widest},
                                      {{2, 1, 1}, widest}}
          : std::vector<WindowTiling>{{{1, 2, 2}, widest},     {{1, 2, 4}, widest / 2},
                                      {{1, 1, 4}, widest},     {{1, 4, 4}, widest / 4},
                                      {{1, 2, 2}, widest / 2}, {{1, 1, 2}, widest / 2}};
  std::vector<WindowTiling> chosen;
  for (const WindowTiling& offer : offers) {
    int64_t patch = 1;
    bool overlaps = true;
    for (int axis = 0; axis < kVolumeAxes; ++axis) {
      patch *= (offer.tile[axis] - 1) * window.stride[axis] + window.span(axis);
      overlaps &= offer.tile[axis] == 1 || window.span(axis) > window.stride[axis];
    }
    if (offer.width > 0 && overlaps && patch <= kLargestPatch &&
        request.likely(offer.threads(shape)) >= fewest / 2) {
      chosen.push_back(offer);
    }
  }
  if (widest >= 4 && request.likely(ir::product(shape)) / widest < fewest)
    chosen.push_back({{1, 1, 1}, 2});
  chosen.push_back({{1, 1, 1}, widest});
  return chosen;
}

}  // namespace

bool is_depthwise(const op::Conv& conv, const ir::Dims& weights) {
  return conv.groups > 1 && weights[0] == conv.groups && weights[1] == 1;
}

Tactics window_tactics(const Request& request) {
  Tactics tactics;
  for (const WindowTiling& tiling : tilings(request)) {
    tactics.push_back({fmt::format("window {} by {}", join(tiling.tile, "x"), tiling.width),
                       [request, tiling] { return make_window(request, tiling); }});
  }
  return tactics;
}

plan::Tactic plain_conv_tactic(const Request& request) {
  const auto make = [request] {
    plan::Group group = as_volume(request.group);
    Chain chain(request.toolbox, group);
    chain.inputs[1] = chain.copy(chain.inputs[1], request.toolbox.stored(group.inputs[1].dtype),
                                 plan::channels_last(5));
    group = chain.rewired(group);
    const Operand& weights = group.inputs[1];
    const ir::Dim group_out = weights.shape[0] / group.anchored<op::Conv>()->groups;
    const int width = width_for(DType::Float32, group_out);
    const int step = width_for(weights.dtype, weights.shape[1]);
    Source source("conv.cu", group, by_pixel(), width);
    source.input("X", 0, group.inputs[0], by_pixel(), step)
        .input("Weights", 1, weights, {{0}, {2, 3, 4}, {1}}, step);
    define_geometry(source, group);
    source.size("GROUP_IN", weights.shape[1]).size("GROUP_OUT", group_out).constant("STEP", step);
    chain.add(generate(request.toolbox, source,
                       Grid::covering(ir::product(group.output().shape) / width)),
              chain.inputs, {chain.output});
    return std::move(chain).seal();
  };
  return {"plain", make};
}

}  // namespace conrod::cuda
