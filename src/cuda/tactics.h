// The ways to run each kind of group. Every list starts with its likely best and ends with its
// plainest. A tactic borrows its group and the toolbox.
#pragma once

#include <memory>
#include <vector>

#include "cuda/source.h"
#include "cuda/toolbox.h"
#include "plan/trial.h"

namespace conrod::cuda {

using Tactics = std::vector<plan::Tactic>;

/// A group to find tactics for.
struct Request {
  Toolbox& toolbox;
  const plan::Group& group;
  const ir::Binding& typical;

  bool is_timed() const {
    return toolbox.search.effort != plan::Effort::Low && plan::is_timeable(group);
  }
  bool is_thorough() const { return toolbox.search.effort == plan::Effort::High; }
  int64_t likely(const ir::Dim& dim) const { return dim.evaluate(typical); }

  /// For a kernel that is not timed: the typical sizes, and some with less and more `work`.
  std::vector<ir::Binding> sizes_to_serve(const ir::Dim& work) const {
    ir::Symbols symbols;
    work.collect_symbols(symbols);
    std::vector<ir::Binding> bindings = {typical};
    if (symbols.empty()) return bindings;
    for (const auto& [times, over] : {std::pair<int64_t, int64_t>(4, 1), {1, 4}, {32, 1}}) {
      int64_t& size = bindings.emplace_back(typical)[*symbols.begin()];
      size = std::max<int64_t>(1, size * times / over);
    }
    return bindings;
  }
};

/// Each variant of a kernel takes time to compile, so it must promise to be this much faster.
constexpr double kClearGain = 1.1;

// elementwise.cpp

/// An operand's axes from the outermost in memory to the innermost.
ir::Axes memory_order(const plan::Operand& operand);
/// The widest vector, of at most 16 bytes of `dtype`, that divides `count`.
int width_for(DType dtype, const ir::Dim& count);
/// For a group with no anchor, or whose anchor is Iota or Sizes.
std::unique_ptr<plan::Kernel> make_map(Toolbox& toolbox, const plan::Group& group);
Tactics map_tactics(const Request& request);
Tactics pad_tactics(const Request& request);

// indexing.cpp
Tactics gather_tactics(const Request& request);
Tactics blend_tactics(const Request& request);
Tactics scatter_tactics(const Request& request);
Tactics roi_align_tactics(const Request& request);
Tactics check_tactics(const Request& request);

// reductions.cpp
Tactics reduce_tactics(const Request& request);
Tactics normalise_tactics(const Request& request);
Tactics arg_reduce_tactics(const Request& request);
Tactics accumulate_tactics(const Request& request);

// sorting.cpp
Tactics top_k_tactics(const Request& request);
Tactics suppress_tactics(const Request& request);

// windows.cpp
bool is_depthwise(const ir::op::Conv& conv, const ir::Dims& weights);
/// For pooling and depthwise convolution.
Tactics window_tactics(const Request& request);
plan::Tactic plain_conv_tactic(const Request& request);

// product_tactics.cpp

/// For a Conv or a MatMul on our own kernels: none if they do not apply, and just one, which serves
/// any sizes, if the group is not timed.
Tactics tensor_core_tactics(const Request& request);

// contractions.cpp
Tactics conv_tactics(const Request& request);
Tactics matmul_tactics(const Request& request);

// joint_tactics.cpp

/// See `plan::Backend::joint_tactics`. `request` is for the second group.
Tactics joint_tactics(const plan::Group& first, const Request& request, const plan::Tactic& apart);

// attention.cpp
bool runs_attention(const Toolbox& toolbox, const ir::Node& node);
Tactics attention_tactics(const Request& request);

}  // namespace conrod::cuda
