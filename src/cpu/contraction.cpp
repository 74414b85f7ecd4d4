#include "cpu/contraction.h"

namespace conrod::cpu {

void Weights::pack(Machine& machine, const float* from, float* to) const {
  const int64_t strips = packing.strips();
  machine.for_each(matrices.count() * strips, static_cast<double>(size()) / 2,
                   [&](int64_t task, int) {
                     const int64_t matrix = task / strips;
                     const int64_t strip = task % strips;
                     packing.pack(from + matrices.offset(matrix), rows, column_step, strip,
                                  to + offset(matrix, strip));
                   });
}

Recipe packing_constants(Recipe recipe, const Problem& typical, const Weights& weights) {
  const plan::Operand& operand = typical.group.inputs[1];
  if (!operand.constant || !ir::is_static(operand.shape) || !ir::is_static(operand.strides) ||
      weights.size() == 0) {
    return recipe;
  }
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
