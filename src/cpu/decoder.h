#pragma once

#include "cpu/packing.h"
#include "cpu/recipe.h"

namespace conrod::cpu {

/// Multiplies by the packed words of a CodedMatMul. No more than a few rows of weights are ever
/// floats.
class Decoder {
 public:
  /// `rows` counts all of the product's, so that the sums do not depend on how threads share them.
  Decoder(const Problem& problem, int64_t rows, Workspace& workspace);

  /// As `Packing::multiply`. The elements of a row must be adjacent.
  void multiply(const Packing& packing, const Rows& rows, int64_t strip, const float* words,
                const simd::Sink& sink, const plan::Arguments& arguments, int worker) const;

 private:
  ir::op::CodedMatMul op_;
  const simd::CodeKernels& kernels_;
  bool in_registers_;
  Workspace::Array<float> floats_;
};

}  // namespace conrod::cpu
