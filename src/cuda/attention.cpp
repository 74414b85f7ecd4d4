#include <algorithm>

#include "cuda/chain.h"
#include "cuda/generated.h"
#include "cuda/tactics.h"
#include "plan/strides.h"

namespace conrod::cuda {
namespace {

constexpr int64_t kKeysPerTile = 64;

struct Depths {
  int64_t key;
  int64_t value;

  bool are(int64_t step, int64_t most) const {
    return key % step == 0 && value % step == 0 && std::min(key, value) > 0 &&
           std::max(key, value) <= most;
  }
};

struct Blocking {
  bool hopper;
  int warps;
  int stages;

  int64_t shared_bytes(const Depths& depths) const {
    const int64_t stage = kKeysPerTile * (2 * depths.key + 2 * depths.value + (hopper ? 0 : 32));
    return stages * stage + (hopper ? int64_t{32} * warps * depths.key : 0);
  }
};

/// Those that fit the card, the likely best first for a large problem.
std::vector<Blocking> blockings_for(const Depths& depths, const Gpu& gpu) {
  std::vector<Blocking> blockings;
  if (gpu.is_hopper() && depths.are(64, 256)) {
    blockings = {{true, 8, 2}, {true, 4, 2}, {true, 4, 4}};
    if (depths.value == 64) blockings.push_back({true, 16, 4});
  }
  if (depths.are(16, 128)) blockings.insert(blockings.end(), {{false, 4, 2}, {false, 2, 2}});
  const auto is_too_large = [&](const Blocking& blocking) {
    return blocking.shared_bytes(depths) > gpu.shared_bytes;
  };
  for (Blocking& blocking : blockings) {
    if (!blocking.hopper && is_too_large(blocking)) blocking.stages = 1;
  }
  std::erase_if(blockings, is_too_large);
  return blockings;
}

Depths depths_of(const plan::Group& group) {
  return {group.inputs[0].shape.back().value(), group.output().shape.back().value()};
}

std::unique_ptr<plan::Kernel> make_attention(const Request& request, const Blocking& blocking) {
  plan::Group group = request.group;
  const int rank = group.output().rank();
  const Indexing indexing = {plan::row_major(rank - 2), {rank - 2}, {rank - 1}};
  Chain chain(request.toolbox, group);
  for (int i = 0; i < 3; ++i) {
    const plan::Operand& operand = group.inputs[i];
    const DType stored = request.toolbox.stored(operand.dtype);
    if (operand.dtype != stored || !is_vectorised(operand, indexing, 8)) {
      chain.inputs[i] = chain.copy(chain.inputs[i], stored, plan::row_major(rank));
    }
  }
  group = chain.rewired(group);

  const ir::Dims& q = group.inputs[0].shape;
  const ir::Dim keys = group.inputs[1].shape[rank - 2];
  const Depths depths = depths_of(group);
  Source source(blocking.hopper ? "hopper_attention.cu" : "attention.cu", group, indexing, 2);
  source.input("Q", 0, group.inputs[0], indexing, 2).input("K", 1, group.inputs[1], indexing, 8);
  source.input("V", 2, group.inputs[2], indexing, 8);
  const bool biased = group.anchor_inputs == 4;
  plan::Operand bias = group.inputs[biased ? 3 : 0];
  if (biased) {
    ir::Dims scores = q;
    scores.back() = keys;
    bias.strides = plan::broadcast_strides(bias.shape, bias.strides, scores);
    bias.shape = scores;
  }
  source.input("Bias", biased ? 3 : 0, bias, indexing, 1).flag("BIASED", biased);
  source.size("QUERIES", q[rank - 2]).size("KEYS", keys);
  source.constant("DEPTH", depths.key).constant("VALUE_DEPTH", depths.value);
  source.real("SCALE", group.anchored<ir::op::Attention>()->scale)
      .constant("STAGES", blocking.stages);
  const Grid grid{extent(q, indexing[0]) * ir::divide_up(q[rank - 2], int64_t{16} * blocking.warps),
                  32 * blocking.warps, 1, static_cast<int>(blocking.shared_bytes(depths))};
  chain.add(generate(request.toolbox, source, grid), chain.inputs, {chain.output});
  return std::move(chain).seal();
}

}  // namespace

bool runs_attention(const Toolbox& toolbox, const ir::Node& node) {
  const ir::Dims depths = {node.inputs[0].dim(-1), node.inputs[2].dim(-1)};
  return is_half(toolbox.stored(node.types[0].dtype)) && ir::is_static(depths) &&
         !blockings_for({depths[0].value(), depths[1].value()}, toolbox.gpu).empty();
}

Tactics attention_tactics(const Request& request) {
  Tactics tactics;
  for (const Blocking& blocking : blockings_for(depths_of(request.group), request.toolbox.gpu)) {
    tactics.push_back({fmt::format("{} in {} warps, {} stages", blocking.hopper ? "wgmma" : "mma",
                                   blocking.warps, blocking.stages),
                       [request, blocking] { return make_attention(request, blocking); }});
  }
  return tactics;
}

}  // namespace conrod::cuda
