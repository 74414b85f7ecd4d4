// What each kind of kernel tells the backend about itself.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "cpu/machine.h"
#include "plan/backend.h"

namespace conrod::cpu {

/// An operand whose sizes are known.
struct View {
  DType dtype;
  Shape shape;
  Shape strides;

  int rank() const { return static_cast<int>(shape.size()); }
  /// Whether the elements along `axis` are adjacent.
  bool is_unit(int axis) const { return shape[axis] == 1 || strides[axis] == 1; }
  /// Its strides once it is broadcast to `to_rank` axes.
  Shape broadcast_strides(int to_rank) const;
};

/// A group whose sizes are known. The group and the machine outlive its launch.
struct Problem {
  Problem(Machine& on, const plan::Group& work, const ir::Binding& sizes);

  /// The strides of all the inputs, and then of the output.
  std::vector<Shape> strides() const;

  Machine& machine;
  const plan::Group& group;
  const ir::Binding& binding;
  std::vector<View> inputs;
  View output;
  /// What `Recipe::pack` made of the second input, or null.
  const float* packed = nullptr;
  /// Set if the weights are words of two BFloat16.
  const simd::HalfKernels* halves = nullptr;

  /// Set if the first input must be narrowed to such words.
  const simd::HalfKernels* narrowing() const {
    return inputs[0].dtype == DType::Float32 ? halves : nullptr;
  }
};

using LaunchPtr = std::unique_ptr<plan::Launch>;

/// A way to run an anchor, or a formula that has none.
struct Recipe {
  std::string name;
  /// Unless it packs or `takes_empty`, it gets no empty anchor input. Unless it packs, it may give
  /// null for sizes that it does not serve. The reference operations then run.
  std::function<LaunchPtr(const Problem&)> bind;
  /// Whether it runs the group's formula through an `Epilogue`. If not, a second pass does.
  bool fuses = false;
  /// Rearranges the second input, which is a constant, in a way that `name` and `layout` fix.
  std::function<Tensor(const float* first)> pack;
  /// An estimate, by which the recipes for one group are ranked.
  double cycles = 0;
  std::string layout;
  /// As `bind`, together with a depthwise convolution that alone reads the result. Both have packed
  /// weights. It gives null if they are better run apart.
  std::function<LaunchPtr(const Problem&, const Problem& depthwise)> bind_with_depthwise;
  bool takes_empty = false;
};

template <class Launch>
LaunchPtr launch(const Problem& problem) {
  return std::make_unique<Launch>(problem);
}

// Each gives the recipes that apply to a group of its kind, with the sizes that are likely.
using Recipes = std::vector<Recipe>;
Recipes accumulate_recipes(const Problem& typical);
Recipes arg_recipes(const Problem& typical);
Recipes attention_recipes(const Problem& typical);
Recipes blend_recipes(const Problem& typical);
Recipes byte_recipes(const Problem& typical);
Recipes coded_recipes(const Problem& typical);
Recipes conv_recipes(const Problem& typical);
Recipes conv_transpose_recipes(const Problem& typical);
Recipes copy_recipes(const Problem& typical);
Recipes depthwise_recipes(const Problem& typical);
Recipes elementwise_recipes(const Problem& typical);
Recipes gather_recipes(const Problem& typical);
Recipes half_recipes(const Problem& typical);
Recipes integer_reduce_recipes(const Problem& typical);
Recipes line_recipes(const Problem& typical);
Recipes matmul_recipes(const Problem& typical);
Recipes mixed_recipes(const Problem& typical);
Recipes pad_recipes(const Problem& typical);
Recipes pool_recipes(const Problem& typical);
Recipes reduce_recipes(const Problem& typical);
Recipes roi_align_recipes(const Problem& typical);
Recipes scatter_recipes(const Problem& typical);
Recipes suppress_recipes(const Problem& typical);
Recipes top_k_recipes(const Problem& typical);
Recipes winograd_line_recipes(const Problem& typical);
Recipes winograd_recipes(const Problem& typical);

/// Whether the formula takes the anchor's result in the type of the anchor's first input.
bool keeps_type(const plan::Group& group);

inline const float* input_of(const plan::Arguments& arguments, int input) {
  return static_cast<const float*>(arguments.inputs[input]);
}
inline float* output_of(const plan::Arguments& arguments) {
  return static_cast<float*>(arguments.outputs[0]);
}

/// Divides a launch's workspace among its arrays, each of which starts on a cache line.
class Workspace {
 public:
  template <class T>
  struct Array {
    int64_t offset = 0;
    int64_t bytes = 0;

    T* in(const plan::Arguments& arguments, int copy = 0) const {
      return reinterpret_cast<T*>(static_cast<char*>(arguments.workspace) + offset + copy * bytes);
    }
  };

  /// Room for `copies` arrays of `count` elements: one to share, or one for each worker.
  template <class T>
  Array<T> add(int64_t count, int copies = 1) {
    const Array<T> array = {bytes_, round_up(checked_mul(count, sizeof(T)), 64)};
    bytes_ = checked_add(bytes_, checked_mul(array.bytes, copies));
    return array;
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

/// The base of the launches that run on a machine's threads.
class Job : public plan::Launch {
 public:
  explicit Job(const Problem& problem) : machine_(problem.machine) {}

  int64_t workspace_bytes() const final { return workspace_.bytes(); }
  void run(const plan::Arguments& arguments, plan::Queue& /*queue*/) const final {
    compute(arguments);
  }

 protected:
  virtual void compute(const plan::Arguments& arguments) const = 0;

  Machine& machine_;
  Workspace workspace_;
};

}  // namespace conrod::cpu
