#pragma once

#include <span>
#include <type_traits>

#include "base/tensor.h"

namespace conrod::plan {

/// The one tensor that a `Datum` is, or those of its sequence. They are const if it is.
template <class AnyDatum>
auto tensors_of(AnyDatum& datum) {
  using Tensors = std::span<std::conditional_t<std::is_const_v<AnyDatum>, const Tensor, Tensor>>;
  if (auto* tensor = std::get_if<Tensor>(&datum)) return Tensors(tensor, 1);
  if (auto* sequence = std::get_if<Sequence>(&datum)) return Tensors(*sequence);
  return Tensors();
}

}  // namespace conrod::plan
