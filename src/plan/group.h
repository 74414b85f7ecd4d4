// What the planner asks a backend to run as one kernel.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace conrod::plan {

/// A tensor as a kernel finds it in memory.
struct Operand {
  /// As stored. Under fp16 or bf16 a float32 value may be stored narrower than it is computed.
  DType dtype = DType::Float32;
  ir::Dims shape;
  /// In elements: 0 along a broadcast axis or one of size 1, negative along a reversed one.
  ir::Dims strides;
  /// The address of the first element is a multiple of this many bytes.
  int64_t alignment = 1;
  /// The address may change from run to run, as that of a model's input or output does.
  bool external = false;
  /// For a constant: host memory that starts at the first element and is read through `strides`.
  std::optional<Tensor> constant;

  int rank() const { return static_cast<int>(shape.size()); }
  /// Whether the elements lie without gaps, with the axes in `order` from outermost to innermost.
  bool is_dense(const ir::Axes& order) const;
  /// For [N, C, ...] with adjacent channels and evenly spaced pixels: the step between pixels.
  /// It exceeds C for a slice of a wider tensor.
  std::optional<ir::Dim> pixel_pitch() const;
  /// A constant's elements, dense and row-major.
  Tensor dense_constant() const;
};

ir::Axes row_major(int rank);
/// The axes of [N, C, ...] as N, ..., C.
ir::Axes channels_last(int rank);

/// The elementwise work of a group, for one element of its output.
struct Formula {
  struct Step {
    enum class Kind : uint8_t {
      Anchor,     ///< The anchor's result.
      Load,       ///< The element of `Group::inputs[input]`, widened to `dtype`.
      Immediate,  ///< The scalar `value`.
      Apply,      ///< `fn` on the results of the steps in `arguments`.
    };
    Kind kind;
    DType dtype;
    int input = 0;
    Tensor value;
    ir::Fn fn = ir::Fn::Cast;
    std::vector<int> arguments;
  };
  /// The last step's result is stored, narrowed to the output's type.
  std::vector<Step> steps;
};

/// At most one anchor (any operation but Map and the views), and the Maps that follow it.
struct Group {
  std::optional<ir::Op> anchor;
  /// The anchor's inputs, then those that the formula loads. The latter have the output's shape.
  std::vector<Operand> inputs;
  int anchor_inputs = 0;
  Formula formula;
  /// Only an anchor with no Maps after it has more than one. They never overlap the inputs.
  std::vector<Operand> outputs;
  ir::Origins origins;

  const Operand& output() const { return outputs.front(); }
  /// The anchor, if there is one and it is a `T`.
  template <class T>
  const T* anchored() const {
    return anchor ? anchor->as<T>() : nullptr;
  }
};

/// Whether it is a convolution or a product that reads float32 and stores bytes.
bool quantises_float_sums(const Group& group);

/// The operands of one kernel that runs both groups: the inputs of `first` and then those of
/// `second`, whose anchor and formula it has. It cannot be evaluated.
Group joined(const Group& first, Group second);

/// For example "Conv+add+max".
std::string summary(const Group& group);
/// All that a tactic's speed can depend on: everything but the constants' elements.
std::string signature(const Group& group);

/// Runs a group on host memory with the reference operations: the judge of every tactic, and the
/// last resort. `inputs` and `outputs` hold the address of each operand's first element.
void evaluate(const Group& group, const ir::Binding& binding, std::span<void* const> inputs,
              std::span<void* const> outputs);

}  // namespace conrod::plan
