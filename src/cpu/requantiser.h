#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cpu/loops.h"
#include "cpu/recipe.h"

namespace conrod::cpu {

/// A formula on the sums of a product of bytes, in the stages of `simd::Requantise`.
struct Stages {
  /// An Add, Mul or Div of the first stage, by an operand's columns or else by `number`.
  struct ColumnStep {
    ir::Fn fn;
    int operand = -1;
    float number = 0;
  };
  std::vector<ColumnStep> column_steps;
  std::array<simd::Rescale, 3> stages;
  int residual = -1;
  float residual_scale = 0;

  /// Nothing if the formula has another form.
  static std::optional<Stages> of(const plan::Group& group, int column_axis);
};

/// Runs such a formula in one pass. Its factors are merged, so a value that lies within a rounding
/// error of the middle between two levels may take the other one.
class Requantiser {
 public:
  static bool accepts(const plan::Group& group, int column_axis) {
    return Stages::of(group, column_axis).has_value();
  }
  Requantiser(const Problem& problem, int column_axis);

  /// `sums` are the block's, in rows that lie `simd::kMaxPanel` apart.
  void run(const plan::Arguments& arguments, const Block& block, const void* sums) const;

 private:
  const simd::ByteKernels& kernels_;
  Stages stages_;
  Grid grid_;
  bool residual_is_bytes_;
  bool output_is_bytes_;
};

}  // namespace conrod::cpu
