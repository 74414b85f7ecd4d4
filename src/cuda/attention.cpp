#include <algorithm>

#include "base/arithmetic.h"
#include "cuda/chain.h"
#include "cuda/generated.h"
#include "cuda/tactics.h"
#include "plan/strides.h"

namespace conrod::cuda {
namespace {

constexpr int64_t kKeysPerTile = 64;
constexpr int64_t kDeepest = 128;

std::unique_ptr<plan::Kernel> make_attention(const Request& request, int warps) {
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
  const int64_t depth = q.back().value();
  const int64_t value_depth = group.output().shape.back().value();
  Source source("attention.cu", group, indexing, 2);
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
  source.size("QUERIES", q[rank - 2])
      .size("KEYS", keys)
      .constant("DEPTH", depth)
      .constant("VALUE_DEPTH", value_depth);
  source.real("SCALE", group.anchored<ir::op::Attention>()->scale).constant("STAGES", 2);
  Grid grid{extent(q, indexing[0]) * ir::divide_up(q[rank - 2], int64_t{16} * warps), 32 * warps};
  grid.shared_bytes = static_cast<int>(2 * kKeysPerTile * (2 * depth + 2 * value_depth + 32));
  chain.add(generate(request.toolbox, source, grid), chain.inputs, {chain.output});
  return std::move(chain).seal();
}

}  // namespace

bool runs_attention(const Toolbox& toolbox, const ir::Node& node) {
  const auto fits = [](const ir::Dim& depth) {
    return depth.is_constant() && depth.value() > 0 && depth.value() <= kDeepest &&
           depth.value() % 16 == 0;
  };
  return toolbox.gpu.architecture >= 80 && is_half(toolbox.stored(node.types[0].dtype)) &&
         fits(node.inputs[0].dim(-1)) && fits(node.inputs[2].dim(-1));
}

Tactics attention_tactics(const Request& request) {
  const int64_t queries = request.likely(request.group.output().shape.end()[-2]);
  // Blocks whose warps share out the queries evenly, besides the usual sizes.
  const int64_t bands = std::max<int64_t>(1, ceil_div(queries, 16));
  const auto even = static_cast<int>(ceil_div(bands, ceil_div(bands, 8)));
  std::vector<int> choices = {4, 2};
  if (even != 4 && even != 2) choices.push_back(even);
  Tactics tactics;
  for (const int warps : choices) {
    tactics.push_back({fmt::format("attention in {} warps", warps),
                       [request, warps] { return make_attention(request, warps); }});
  }
  return tactics;
}

}  // namespace conrod::cuda
