#include "cpu/contraction.h"

namespace conrod::cpu {

void Weights::pack(Machine& machine, const float* from, float* to) const {
  const int64_t strips = packing.strips();
  machine.for_each(matrices.count() * strips, static_cast<double>(size()) / 2,
                   [&](int64_t task, int) {
                     const int64_t matrix = task / strips;
                     const int64_t strip = task % strips;
                     const int64_t first = packing.first_column(strip) * column_step;
                     packing.pack(from + matrices.offset(matrix) + first, rows, column_step, strip,
                                  to + offset(matrix, strip));
                   });
}

bool is_packable(const plan::Operand& weights) {
  if (!weights.constant || !ir::is_static(weights.shape) || !ir::is_static(weights.strides)) {
    return false;
  }
  constexpr int64_t kFew = 1 << 20;
  constexpr int64_t kMostCopies = 64;
  return ir::product(weights.shape).value() <= kFew + kMostCopies * weights.constant->count();
}

bool gains_by_dots(const Problem& problem, const ir::Dim& depth, const ir::Dim& columns) {
  // Adding up the lanes of each result takes as long as this many terms would.
  constexpr int64_t kLaneSumTerms = 24;
  return problem.halves == nullptr && problem.group.inputs[1].dtype == DType::Float32 &&
         proves_at_most(columns, problem.machine.lanes() / 4) &&
         !proves_at_most(depth, columns * kLaneSumTerms);
}

Recipe packing_constants(Recipe recipe, const Problem& typical, const Weights& weights) {
  if (!is_packable(typical.group.inputs[1]) || weights.size() == 0) return recipe;
  recipe.pack = [weights, &machine = typical.machine](const float* first) {
    Tensor packed(DType::Float32, {weights.size()});
    weights.pack(machine, first, packed.data<float>());
    return packed;
  };
  return recipe;
}

Contraction::Contraction(const Problem& problem, Weights weights)
    : Job(problem), weights_(std::move(weights)), packed_(problem.packed) {
  if (packed_ == nullptr) fresh_ = workspace_.add<float>(weights_.size());
}

const float* Contraction::packed_weights(const plan::Arguments& arguments) const {
  if (packed_ != nullptr) return packed_;
  weights_.pack(machine_, input_of(arguments, 1), fresh_.in(arguments));
  return fresh_.in(arguments);
}

}  // namespace conrod::cpu
