#pragma once

#include <vector>

#include "cpu/packing.h"
#include "cpu/recipe.h"

namespace conrod::cpu {

/// A stack of matrices that products take as their right-hand sides.
struct Weights {
  Packing packing;
  /// Where each matrix starts, and where its rows do.
  Loops matrices;
  Loops rows;
  int64_t column_step;

  int64_t size() const { return checked_mul(matrices.count(), packing.size()); }
  int64_t offset(int64_t matrix, int64_t strip) const {
    return matrix * packing.size() + packing.offset(strip);
  }
  void pack(Machine& machine, const float* from, float* to) const;
};

/// Whether it is a constant, and not one that a broadcast stretches far beyond its own size.
bool is_packable(const plan::Operand& weights);

/// Whether a product of floats has so few `columns` that its vectors had better run along the sum.
bool gains_by_dots(const Problem& problem, const ir::Dim& depth, const ir::Dim& columns);

/// Makes `recipe` pack the second input once, if it is a constant.
Recipe packing_constants(Recipe recipe, const Problem& typical, const Weights& weights);

/// A job whose second input is `Weights`: packed at build time, or else anew in each run.
class Contraction : public Job {
 protected:
  Contraction(const Problem& problem, Weights weights);

  const float* packed_weights(const plan::Arguments& arguments) const;

  Weights weights_;

 private:
  const float* packed_;
  Workspace::Array<float> fresh_;
};

}  // namespace conrod::cpu
