// What the kernels that run two steps share. Each has a pointwise layer, as slab.cuh takes it.
#pragma once

#include <functional>
#include <vector>

#include "base/arithmetic.h"
#include "cuda/chain.h"
#include "cuda/generated.h"

namespace conrod::cuda {

/// The channels of one block of slab.cuh, and the bytes of what it keeps in shared memory.
constexpr int64_t kRun = 32;
constexpr int64_t kBlockBytes = 2048;
constexpr int64_t kShiftsBytes = 256;
constexpr int64_t kPartialBytes = 2048;
/// The runs of columns that one block of threads may take.
constexpr int kMostRunsInBlock = 8;

/// A product with constant weights in 16 bits, or a convolution that is one.
struct Pointwise {
  /// Nothing if `group` is no such layer.
  static std::optional<Pointwise> of(const plan::Group& group, const Toolbox& toolbox);

  /// Its formula starts after the `shifts`.
  plan::Group group;
  /// The rows and the channels, of its input and of its result.
  Indexing indexing;
  /// [columns, depth], a constant.
  plan::Operand weights;
  std::optional<Tensor> shifts;
  DType element;

  int64_t columns() const { return weights.shape[0].value(); }
  int64_t depth() const { return weights.shape[1].value(); }
  int64_t depth_blocks() const { return ceil_div(depth(), kRun); }
  ir::Dim rows() const { return extent(group.output().shape, indexing[0]); }
  /// Whether a thread can load eight channels of its input at once.
  bool loads_pieces() const;
};

/// The instructions that a formula takes for one element, roughly.
int64_t instructions_of(const plan::Formula& formula);

/// What a kernel asks of the card. All but the grid are estimates for one block.
struct Footprint {
  Grid grid;
  /// Of one thread.
  int64_t registers = 0;
  /// The instructions of all its warps together, and of the warp that has the most.
  int64_t issued = 0;
  int64_t longest = 0;
  /// The constants that it copies, and the activations that it loads and stores.
  int64_t constant_bytes = 0;
  int64_t moved_bytes = 0;
  /// How many times in a row a warp waits for its loads.
  int64_t waits = 1;
};

/// One way to run a joint.
struct Design {
  std::string name;
  Footprint footprint;
  std::function<std::unique_ptr<plan::Kernel>()> make;
};
using Designs = std::vector<Design>;

// Each gives none unless the two groups are what its kernel runs.
Designs expansion_designs(const plan::Group& first, const plan::Group& second, Toolbox& toolbox);
Designs bottleneck_designs(const plan::Group& first, const plan::Group& second, Toolbox& toolbox);
Designs prologue_designs(const plan::Group& first, const plan::Group& second, Toolbox& toolbox);

/// Fits a kernel's file to a joint, and gives it its constants.
class JointBuilder {
 public:
  /// `indexing` is that of both results. The second is stored `width` elements at a time.
  JointBuilder(Toolbox& toolbox, std::string file, const plan::Group& first,
               const plan::Group& second, const Indexing& indexing, int width);

  Source& source() { return source_; }

  /// Defines the first group's first input as `X`.
  void read_input();
  /// Defines the inputs WEIGHTS and SHIFTS, with `prefix` before their names.
  void hold(const std::string& prefix, const Pointwise& layer);
  /// Defines the inputs FILTERS and BIASES of a depthwise layer, which multiplies in `element`.
  void hold_depthwise(const plan::Operand& filters, const std::optional<Tensor>& biases,
                      DType element);

  std::unique_ptr<plan::Kernel> finish(const Grid& grid) &&;

 private:
  void hold_floats(const std::string& name, const Tensor& floats);
  void hold_packed(const std::string& name, const plan::Operand& constant,
                   const std::string& layout, FunctionRef<Tensor()> pack);

  Toolbox& toolbox_;
  plan::Group both_;
  Indexing indexing_;
  Source source_;
  Chain chain_;
  Wires reads_;
};

}  // namespace conrod::cuda
